//! `exec`.

use super::args::Args;
use super::config::Config;
use super::session::Session;
use crate::action::Via;
use crate::action::{Action, ActionKind};
use crate::error::{Error, Result};
use crate::host::{CallRequest, Lane};
use crate::host::{Execution, LiveOutput, Stopped};
use crate::outcome::CallError;
use crate::shell::quote;
use std::os::fd::AsFd;

pub(super) fn main(args: Args) -> Result<u8> {
    let command = args
        .words()?
        .iter()
        .map(|word| quote(word))
        .collect::<Vec<_>>()
        .join(" ");
    if command.is_empty() {
        return Err(args.mistake("exec needs a command"));
    }
    let config = Config::load(&args)?;
    if config.workspace == Some(None) {
        return Err(Error::invalid(
            "this config has no workspace, and so no sandbox to run a command in",
        ));
    }
    let session = Session::start(&args, &config, false, Box::new(|| config.assemble(&|_| {})))?;
    let gate = session.host.gate();
    let ticket = CallRequest::new(
        Action::new(ActionKind::Shell, Via::Exec, &command),
        Lane::Long,
        gate.limits().command,
    );
    let workspace = gate.workspace().unwrap_or("/".as_ref());
    // A signal closes the pipe, which cancels the call as a hang-up does.
    let (hangup, held) = std::io::pipe()?;
    let signals = session.signals.as_fd().try_clone_to_owned()?;
    crate::sys::thread("signals", move || {
        (
            crate::sys::fd::poll(&mut [crate::sys::fd::Watch::read(&signals)], None),
            drop(held),
        )
    })?;
    let ticket = CallRequest {
        hangup: Some(hangup.as_fd()),
        ..ticket
    };
    let live = LiveOutput {
        stdout: Box::new(std::io::stdout()),
        stderr: Box::new(std::io::stderr()),
    };
    let ran = gate.execute(ticket, Execution::new(command, workspace).shown_on(live));
    let code = match ran {
        Ok(output) => output.exit_code,
        // Without a signal, it was our output that nobody reads any longer.
        Err(Stopped {
            error: CallError::Cancelled,
            ..
        }) => {
            session.interrupted.set(true);
            128 + session
                .signals
                .take()
                .unwrap_or(crate::sys::signal::SIGPIPE)
        }
        Err(stopped) => return Err(stopped.error.into()),
    };
    Ok(session.finish(None, Some(code as u8)))
}
