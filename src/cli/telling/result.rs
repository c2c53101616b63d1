//! `--result`: sees to it that the file is written, however the subcommand ends.
//!
//! An earlier result gives way to `unknown` at once, so a host that is killed leaves none. A
//! process has one run, and a signal can end it from another thread, so this state is global.

use super::ending::Ending;
use super::result_file::ResultFile;
use super::unread_config::UnreadConfig;
use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::host_setup::this_runs_id;
use crate::cli::printing::inert::inert_json;
use crate::cli::printing::output::{say_without_hanging, warn_without_hanging};
use crate::config::default_file_path;
use crate::error::{Error, Result};
use crate::journal::with_links_followed;
use crate::sys::lock;
use crate::{Config, HostBuilder, Outcome};
use std::path::Path;
use std::sync::Mutex;

/// There is none without `--result`, or once it is written.
static DUE: Mutex<Option<Due>> = Mutex::new(None);

struct Due {
    file: ResultFile,
    /// What is known so far.
    ending: Ending,
    /// There is none once the file is known not to be the journal.
    unread_config: Option<UnreadConfig>,
}

pub(in crate::cli) fn wants_result(args: &Args) -> bool {
    args.takes_and_has("--result")
}

/// Runs a subcommand that takes `--result`.
pub(in crate::cli) fn with_result(args: Args, main: fn(Args) -> Result<Exit>) -> Result<Exit> {
    let Some(path) = args.path("--result") else {
        return main(args);
    };
    refuse_own_input(&args, &path)?;

    let mut due = Due {
        file: ResultFile::new(path.clone())?,
        ending: Ending::without_host(this_runs_id(&args).ok(), Outcome::Unknown),
        unread_config: None,
    };
    due.ending.stage = args.text("--stage").unwrap_or_default();

    if due.file.holds_earlier_result() {
        due.file.write(&text_of(&due.ending, None))?;
    } else {
        // Any other file waits for the config, which may have the journal in its place.
        due.unread_config = Some(UnreadConfig::new(&args, path));
    }
    *lock(&DUE) = Some(due);

    // A subcommand that returns its exit code has had its session write the file.
    main(args).inspect_err(|error| {
        // If the run has failed for want of this very file, its own error says so.
        if let Err(failure) = write_early_end(Outcome::Failed, Exit::of_error(error))
            && failure.to_string() != error.to_string()
        {
            tell(&failure);
        }
    })
}

/// These need not exist yet, and so their content cannot protect them.
fn refuse_own_input(args: &Args, result: &Path) -> Result<()> {
    for flag in ["--config", "--mcp-config", "--journal"] {
        if args.paths(flag).iter().any(|it| is_same_place(it, result)) {
            return Err(args.mistake(format!("--result would replace the file of {flag}")));
        }
    }

    if is_same_place(&default_file_path(), result) {
        return Err(args.mistake("--result would replace the default config"));
    }
    Ok(())
}

fn is_same_place(one: &Path, other: &Path) -> bool {
    let real = |path| with_links_followed(path).ok();
    real(one).is_some_and(|one| Some(one) == real(other))
}

/// Writes `unknown`, now that the config tells whether the file is the journal's.
pub(in crate::cli) fn begin_result(args: &Args, config: &Config) -> Result<()> {
    let mut slot = lock(&DUE);
    let Some(mut due) = slot.take() else {
        return Ok(());
    };

    // After either failure nothing is due, so the end does not write there either.
    if let Some(journal) = &config.keys().journal
        && let Some(result) = args.path("--result")
        && is_same_place(journal, &result)
    {
        return Err(args.mistake("--result would replace the journal"));
    }
    if due.file.has_folder() {
        due.file.write(&text_of(&due.ending, None))?;
    }

    due.unread_config = None;
    *slot = Some(due);
    Ok(())
}

/// Keeps the file from the builder's sandbox, or fails.
pub(in crate::cli) fn guard_result(builder: &HostBuilder) -> Result<()> {
    let mut slot = lock(&DUE);
    let Some(due) = &mut *slot else {
        return Ok(());
    };

    let guarded = due.file.write_hidden(builder, &text_of(&due.ending, None));
    // The error says why there can be no file, and the end need not say so again.
    slot.take_if(|due| !due.file.has_place());
    guarded
}

/// Returns the code to exit with, which is not 0 if the file is missing.
pub(in crate::cli) fn write_result(ending: &Ending, exit: Exit) -> Exit {
    // The lock is kept, so that the other thread does not end the process halfway through.
    let mut slot = lock(&DUE);
    if let Some(due) = slot.take()
        && let Err(failure) = due.file.write(&text_of(ending, Some(exit)))
    {
        tell(&failure);
        if exit == Exit::FINISHED {
            return Exit::INFRASTRUCTURE;
        }
    }
    exit
}

/// For a subcommand that is returning an error, which will give the exit code.
pub(in crate::cli) fn leave_for_result(ending: Ending) {
    if let Some(due) = &mut *lock(&DUE) {
        due.ending = ending;
    }
}

/// For a signal that ends the process during the start.
pub(in crate::cli) fn write_result_of_signal(exit: Exit) {
    if let Err(failure) = write_early_end(Outcome::Interrupted, exit) {
        tell(&failure);
    }
}

fn write_early_end(outcome: Outcome, exit: Exit) -> Result<()> {
    // The lock is kept here too.
    let mut slot = lock(&DUE);
    let Some(mut due) = slot.take() else {
        return Ok(());
    };

    if let Some(config) = &due.unread_config
        && config.may_have_journal_at_result()
    {
        let warning = "no result is written, since its file may be the config's journal";
        warn_without_hanging(warning.into());
        return Ok(());
    }
    due.ending.outcome = outcome;
    due.file.write(&text_of(&due.ending, Some(exit)))
}

fn tell(failure: &Error) {
    say_without_hanging(format!("error: {failure}"));
}

fn text_of(ending: &Ending, exit: Option<Exit>) -> String {
    inert_json(&ending.to_json(exit).to_string()) + "\n"
}
