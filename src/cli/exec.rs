//! `exec`: runs one command through the gate, and passes on its output and its exit code.

use super::args::Args;
use super::configure::{host_builder, load_config};
use super::exit::Exit;
use super::output::say;
use super::session::{CallLines, Session};
use super::signals::hangup_on_signal;
use crate::action::{Action, Via};
use crate::command_words;
use crate::error::{Error, Result};
use crate::host::{CallRequest, Execution, Gate, Lane, LiveOutput};
use crate::outcome::CallError;
use crate::sys::signal::SIGPIPE;
use std::io::{stderr, stdout};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

pub(super) fn main(args: Args) -> Result<Exit> {
    let action = action_of(&args)?;
    let config = load_config(&args)?;
    if config.keys().serves_tools_only() {
        return Err(Error::invalid(
            "this config has no workspace, and so no sandbox to run a command in",
        ));
    }

    let start_sandbox = || host_builder(&args, &config, |sandbox| sandbox);
    let mut session = Session::start(&args, &config, CallLines::Hidden, start_sandbox)?;

    // A signal cancels the call as a hang-up does.
    let hangup = hangup_on_signal(&session.signals)?;
    let exit = match execute(session.host.gate(), action, hangup.as_fd()) {
        Ok(exit) => exit,
        Err(CallError::Cancelled) => {
            session.interrupted = true;
            // Without a signal, it was our output that nobody reads any longer.
            Exit::of_signal(session.signals.take().unwrap_or(SIGPIPE))
        }
        Err(error) => {
            // It is not returned, because the journal's last record needs the exit code.
            let error = Error::from(error);
            say(format_args!("error: {error}"));
            Exit::of_error(&error)
        }
    };
    Ok(session.finish(None, Some(exit)))
}

/// Its target is the command's words, quoted so that the shell passes them on as they are.
fn action_of(args: &Args) -> Result<Action> {
    let words = args.words()?;
    if words.is_empty() {
        return Err(args.mistake("exec needs a command"));
    }

    let words: Vec<_> = words.iter().map(String::as_str).collect();
    Ok(command_words::as_given(Via::Exec, &words))
}

fn execute(gate: &Gate, action: Action, hangup: BorrowedFd) -> Result<Exit, CallError> {
    let line = action.target.clone();
    let mut request = CallRequest::new(action, Lane::Long, gate.limits().command);
    request.hangup = Some(hangup);

    let folder = gate.workspace().unwrap_or(Path::new("/"));
    let execution = Execution::new(line, folder).shown_on(LiveOutput {
        stdout: Box::new(stdout()),
        stderr: Box::new(stderr()),
    });

    match gate.execute(request, execution) {
        Ok(output) => Ok(Exit::of_process(output.exit_code())),
        Err(stopped) => Err(stopped.error),
    }
}
