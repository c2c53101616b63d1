//! `exec`: runs one command in the sandbox, and passes on its output and its exit code.

use super::args::Args;
use super::configure::load_config;
use super::exit::Exit;
use super::host_setup::{host_builder, journal_path};
use super::place::folder_to_keep;
use super::printing::output::say;
use super::session::{CallLines, Session};
use super::signals::passing_signals_on;
use super::telling::with_result;
use super::terminal::feed::{AtEnd, Fault, Feed};
use crate::error::Result;
use crate::stream::{Input, InputKind};
use crate::sys::signal::{SIGHUP, SIGPIPE};
use crate::{Config, Error, ErrorKind, LocalSandboxBuilder, Output};
use std::io::{stderr, stdout};

pub(super) fn main(args: Args) -> Result<Exit> {
    with_result(args, exec)
}

fn exec(args: Args) -> Result<Exit> {
    let words = args.words()?;
    if words.is_empty() {
        return Err(args.mistake("exec needs a command"));
    }
    let words: Vec<_> = words.iter().map(String::as_str).collect();

    let config = config_with_sandbox(&args)?;
    let passes_stdin = args.has("--stdin");
    if passes_stdin {
        refuse_via(&config, "--stdin")?;
    }

    // A journal's first record names the Python.
    let needs_no_python = config.keys().is_local() && journal_path(&args, &config).is_none();
    let adjust = |sandbox: LocalSandboxBuilder| {
        if needs_no_python {
            sandbox.for_plain_commands()
        } else {
            sandbox
        }
    };
    let start_sandbox = || host_builder(&args, &config, adjust);
    let session = Session::start(&args, &config, CallLines::Hidden, start_sandbox)?;

    let host = &session.host;
    let feed = Feed::new(host, AtEnd::Close)?;
    let mut shell = host
        .shell_of_words(&words)
        .starting_in(folder_to_keep(host, &args))
        .stdout(stdout())
        .stderr(stderr());
    if passes_stdin {
        shell = shell.input(piped_input(feed.clone()));
    }

    let (ran, signal) = passing_signals_on(host, &session.signals, || shell.output())?;
    Ok(finish(session, ran, signal, feed.stop()))
}

fn piped_input(feed: Feed) -> Input {
    Input {
        kind: InputKind::Pipe,
        connect: Box::new(move |pipe| feed.start(pipe)),
    }
}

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
            None => {
                // It is not returned, because the journal's last record needs the exit code.
                say(format_args!("error: {error}"));
                Exit::of_error(&error)
            }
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
