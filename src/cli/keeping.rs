//! Decides whether a subcommand's run goes into the store, and puts it there.
//!
//! Nobody has asked for that, so a failure is a warning. Only `--keep` may depend on it.

use super::args::Args;
use super::host_setup::{control_path, journal_path, runs_to_keep, this_runs_id};
use super::printing::brief::short_id;
use super::printing::output::{warn, warn_without_hanging};
use crate::error::{Error, Result};
use crate::runs::{OwnRun, Subject, Wishes};
use crate::{Config, HostBuilder};
use std::env;
use std::path::{self, Path, PathBuf};

/// Whether prompts and answers are to come on a socket that the owner has not named.
pub(super) fn needs_own_socket(args: &Args, config: &Config) -> bool {
    args.takes_and_has("--keep") && control_path(args, config).is_none()
}

/// The builder's sandbox has started.
pub(super) fn enter_run(
    args: &Args,
    config: &Config,
    builder: HostBuilder,
) -> Result<(HostBuilder, Option<OwnRun>)> {
    if runs_to_keep(args, config) == 0 {
        return Ok((builder, None));
    }

    let id = this_runs_id(args)?;
    let run = match OwnRun::begin(&id, subject(args, config), &builder) {
        Ok(run) => run,
        Err(error) if needs_own_socket(args, config) => return Err(without_socket(&error)),
        Err(error) => {
            warn(format_args!("this run is not kept: {}", error.cause()));
            return Ok((builder, None));
        }
    };

    if let Some(rival) = run.rival() {
        warn(format_args!(
            "the run {} is changing this workspace too\n\
             help: --stage NAME keeps a run's changes apart",
            short_id(&rival)
        ));
    }

    let wishes = Wishes {
        journal: journal_path(args, config),
        journal_sync: config.keys().journal_sync,
        control: control_path(args, config),
        is_attended: needs_own_socket(args, config),
    };
    let builder = run.equip(builder, &wishes, warn_without_hanging);
    Ok((builder, Some(run)))
}

fn without_socket(error: &Error) -> Error {
    let cause = format!("--keep has no socket for its prompts: {}", error.cause());
    Error::invalid(cause).help("name one with --control, or set XDG_STATE_HOME to another folder")
}

pub(super) fn subject(args: &Args, config: &Config) -> Subject {
    let keys = config.keys();
    let (agent, agent_home) = agent_and_home(args);

    let mut subject = Subject {
        subcommand: args.subcommand(),
        agent,
        agent_home: agent_home.as_deref().map(real_name),
        stage: keys.stage.clone(),
        read_only: keys.read_only,
        keep_runs: keys.keep_runs,
        ..Subject::default()
    };
    if keys.is_local() {
        subject.workspace = Some(real_name(&keys.workspace()));
        return subject;
    }

    subject.started_in = Some(real_name(Path::new(".")));
    if !keys.serves_tools_only() {
        subject.workspace = Some(keys.workspace().to_string_lossy().into());
    }
    subject
}

fn agent_and_home(args: &Args) -> (Option<String>, Option<PathBuf>) {
    let program = args.rest.first().map(Path::new).and_then(Path::file_name);
    let program = program.map(|name| name.to_string_lossy().into());
    let variable = |name| env::var_os(name).map(PathBuf::from);

    match args.subcommand() {
        "run" => (program, variable("VIBE_HOME")),
        "codex" => (Some("codex".into()), variable("CODEX_HOME")),
        "acp" => (program, args.path("--state")),
        _ => (None, None),
    }
}

/// One spelling for a folder, however it is named.
fn real_name(folder: &Path) -> String {
    let real = folder.canonicalize().or_else(|_| path::absolute(folder));
    real.as_deref().unwrap_or(folder).to_string_lossy().into()
}
