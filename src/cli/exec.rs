//! `exec`: runs one command in the sandbox, and passes on its output and its exit code.

use super::args::Args;
use super::configure::{host_builder, load_config};
use super::exit::Exit;
use super::output::say;
use super::session::{CallLines, Session};
use super::signals::passing_signals_on;
use crate::error::Result;
use crate::sys::signal::SIGPIPE;
use crate::{Error, ErrorKind};
use std::io::{stderr, stdout};

pub(super) fn main(args: Args) -> Result<Exit> {
    let words = args.words()?;
    if words.is_empty() {
        return Err(args.mistake("exec needs a command"));
    }
    let words: Vec<_> = words.iter().map(String::as_str).collect();

    let config = load_config(&args)?;
    if config.keys().serves_tools_only() {
        return Err(Error::invalid(
            "this config has no workspace, and so no sandbox to run a command in",
        ));
    }

    let start_sandbox = || host_builder(&args, &config, |sandbox| sandbox);
    let mut session = Session::start(&args, &config, CallLines::Hidden, start_sandbox)?;

    let host = &session.host;
    let shell = host
        .shell_of_words(&words)
        .stdout(stdout())
        .stderr(stderr());
    let (ran, signal) = passing_signals_on(host, &session.signals, || shell.output())?;

    let exit = match ran {
        Ok(output) => Exit::of_process(output.exit_code()),
        Err(error) => match stopping_signal(&session, &error, signal) {
            Some(signal) => {
                session.interrupted = true;
                Exit::of_signal(signal)
            }
            None => {
                // It is not returned, because the journal's last record needs the exit code.
                say(format_args!("error: {error}"));
                Exit::of_error(&error)
            }
        },
    };
    Ok(session.finish(None, Some(exit)))
}

/// The signal that stands for this error, if it is one that a shell's user would know as that.
fn stopping_signal(session: &Session, error: &Error, passed_on: Option<i32>) -> Option<i32> {
    match error.kind() {
        ErrorKind::Aborted if session.host.status().ended().is_none() => passed_on,
        // Nobody reads our output any longer.
        ErrorKind::Io => Some(SIGPIPE),
        _ => None,
    }
}
