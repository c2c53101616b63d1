//! `shell`: the user's shell in the sandbox, on a terminal of its own.
//!
//! ```text
//! owner's terminal, raw ── feed ──> master ═ slave: the shell's stdin, stdout and stderr
//!                       <── the call's live output ──┘
//! ```

use super::args::Args;
use super::exec::{config_with_sandbox, finish, refuse_via};
use super::exit::Exit;
use super::feed::{AtEnd, Feed};
use super::host_setup::host_builder;
use super::keyboard;
use super::output::warn;
use super::screen::{Screen, connect, reset_screen};
use super::session::{CallLines, Session};
use super::signals::{catch_signals_for_shell, passing_signals_on};
use crate::Host;
use crate::error::{Error, Result};
use crate::shell::find_on_path;
use crate::stream::{Input, InputKind};
use crate::sys::tty;
use std::env;
use std::io::{IsTerminal, stdin};
use std::path::{Path, PathBuf};

const SYSTEM_SHELL: &str = "/bin/sh";
const TERMINAL_VARIABLES: [&str; 4] = ["TERM", "COLORTERM", "TERMINFO", "TERMINFO_DIRS"];

pub(super) fn main(args: Args) -> Result<Exit> {
    let config = config_with_sandbox(&args)?;
    refuse_via(&config, "shell")?;
    require_terminal()?;

    let signals = catch_signals_for_shell()?;
    let start_sandbox = || host_builder(&args, &config, |sandbox| sandbox.for_owners_shell());
    let session = Session::start_with(signals, &args, &config, CallLines::Hidden, start_sandbox)?;
    session.name_resumed_stage();

    let host = &session.host;
    let program = choose_shell(host);
    let feed = Feed::new(host, AtEnd::HangUp)?;
    let shell = host
        .shell_of_words(&[&program])
        .input(terminal_input(&program, feed.clone()))
        .stdout(Screen::new()?);

    let waited = passing_signals_on(host, &session.signals, || shell.output());

    // Nothing returns between the start of the call and here.
    let fault = feed.stop();
    let had_terminal = keyboard::give_back();
    let (ran, signal) = waited?;
    if had_terminal && ran.is_err() {
        let _ = reset_screen();
    }
    Ok(finish(session, ran, signal, fault))
}

fn require_terminal() -> Result<()> {
    if !stdin().is_terminal() {
        return Err(Error::invalid("shell needs a terminal as its stdin")
            .help("to run a script: agent-socket exec --stdin -- sh <SCRIPT"));
    }
    if tty::is_in_background(&stdin()) {
        return Err(Error::invalid("shell needs the foreground of its terminal"));
    }
    Ok(())
}

/// The one that `SHELL` names, if commands can read it.
fn choose_shell(host: &Host) -> String {
    let Some(named) = env::var_os("SHELL").filter(|named| !named.is_empty()) else {
        return SYSTEM_SHELL.into();
    };
    let path = env::var_os("PATH").unwrap_or_default();
    let file = find_on_path(&named, &path).unwrap_or_else(|| PathBuf::from(named));

    let why_not = match (host.check_readable(&file), file.to_str()) {
        (Ok(()), Some(file)) => return file.into(),
        (Ok(()), None) => "its path is not UTF-8".into(),
        (Err(error), _) => why_unreadable(&file, &error),
    };
    let file = file.display();
    warn(format_args!(
        "{SYSTEM_SHELL} runs in place of your shell, {file}: {why_not}"
    ));
    SYSTEM_SHELL.into()
}

fn why_unreadable(file: &Path, error: &Error) -> String {
    match file.parent() {
        Some(folder) if file.is_absolute() && file.is_file() => {
            format!(
                "commands cannot read it; --read {} would show it",
                folder.display()
            )
        }
        _ => error.to_string(),
    }
}

fn terminal_input(program: &str, feed: Feed) -> Input {
    let mut variables = vec![("SHELL".into(), program.into())];
    for name in TERMINAL_VARIABLES {
        variables.extend(env::var_os(name).map(|value| (name.into(), value)));
    }

    Input {
        kind: InputKind::Terminal { variables },
        connect: Box::new(move |master| connect(master, feed)),
    }
}
