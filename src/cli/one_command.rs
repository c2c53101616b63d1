//! What `exec` and `shell` share: the config that they need, and the end of their one command.

use super::args::Args;
use super::configure::load_config;
use super::exit::Exit;
use super::session::Session;
use super::terminal::feed::Fault;
use crate::error::Result;
use crate::sys::signal::{SIGHUP, SIGPIPE};
use crate::{Config, Error, ErrorKind, Output};

pub(super) fn config_with_sandbox(args: &Args) -> Result<Config> {
    let config = load_config(args)?;
    if config.keys().serves_tools_only() {
        return Err(Error::invalid(
            "this config has no workspace, and so no sandbox to run a command in",
        ));
    }
    Ok(config)
}

/// The host would refuse too, but only once it had connected.
pub(super) fn refuse_via(config: &Config, what: &str) -> Result<()> {
    if config.keys().is_local() {
        return Ok(());
    }

    let cause = format!("{what} does not work with `via`, which carries no input to a command");
    Err(Error::invalid(cause).help("run the transport yourself, such as `ssh -t HOST`"))
}

/// Ends the run of one command. `signal` and `fault` are what we have stopped it for, if we have.
pub(super) fn finish(
    mut session: Session,
    ran: Result<Output>,
    signal: Option<i32>,
    fault: Option<&Fault>,
) -> Exit {
    let (ran, signal) = match fault {
        Some(Fault::Unreadable(cause)) => {
            let error = Error::invalid(format!("cannot read stdin: {cause}"));
            (Err(error), None)
        }
        Some(Fault::HungUp) => (ran, signal.or(Some(SIGHUP))),
        None => (ran, signal),
    };

    let exit = match ran {
        Ok(output) => Exit::of_process(output.exit_code()),
        Err(error) => match stopping_signal(&session, &error, signal) {
            Some(signal) => {
                session.interrupted = true;
                Exit::of_signal(signal)
            }
            // It is not returned, because the journal's last record needs the exit code.
            None => Exit::after_telling(&error),
        },
    };
    session.finish(None, Some(exit))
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
