//! `run`: serves, launches the agent, and waits for it to exit.

use super::args::Args;
use super::configure::{host_builder, load_config};
use super::exit::Exit;
use super::output::say;
use super::session::{CallLines, Session};
use crate::Server;
use crate::call::{Call, after};
use crate::error::{Error, Result};
use crate::process::{Child, Program, REPLY_TIMEOUT, Runner, exit_code};
use crate::sys::fd::{self, Watch};
use crate::sys::signal::{SIGKILL, SIGTERM};
use std::ffi::{OsStr, OsString};
use std::io::{sink, stderr, stdin, stdout};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// After an abort the agent gets this long to learn of it from us, and then to obey SIGTERM.
const GRACE_AFTER_ABORT: Duration = Duration::from_secs(5);
/// The agent gets this long to obey a signal that we have passed on.
const GRACE_AFTER_SIGNAL: Duration = Duration::from_secs(30);

const SOCKET_PLACEHOLDER: &str = "{socket}";
const HOW_TO_INSTALL_VIBE: &str = "install Vibe with `uv tool install mistral-vibe` or \
                                   `pipx install mistral-vibe`; it needs Python 3.12+";

pub(super) fn main(args: Args) -> Result<Exit> {
    let Some((name, arguments)) = args.rest.split_first() else {
        return Err(args.mistake("run needs the agent's command line"));
    };
    let mut program = find_agent(name)?;
    let config = load_config(&args)?;

    // Under a runner, so that the agent and its children do not outlive us either.
    let runner = Runner::unconfined()?;
    let start_sandbox = || host_builder(&args, &config, |sandbox| sandbox);
    let mut session = Session::start(&args, &config, CallLines::Shown, start_sandbox)?;

    // Before its arguments are added, which are a prompt and not files to run.
    if let Some(sandbox) = session.host.gate().local() {
        sandbox.secure(&mut program)?;
    }

    let server = Server::bind_private(&session.host)?;
    let program = program.args(with_socket(arguments, server.path()));

    let exit = run_agent(&mut session, &runner, &program)?;
    Ok(session.finish(Some(server), Some(exit)))
}

fn find_agent(name: &OsStr) -> Result<Program> {
    let mut program = Program::new(name);
    match program.resolve() {
        Ok(_) => Ok(program),
        Err(error) if Path::new(name).ends_with("vibe") => Err(error.help(HOW_TO_INSTALL_VIBE)),
        Err(error) => Err(error),
    }
}

/// The agent's arguments, with the socket's path where they ask for it, or else as Vibe takes it.
fn with_socket(arguments: &[OsString], socket: &Path) -> Vec<OsString> {
    let socket = socket.to_string_lossy().into_owned();
    let mut filled = Vec::new();
    let mut has_placeholder = false;

    for argument in arguments {
        if let Some(text) = argument.to_str()
            && text.contains(SOCKET_PLACEHOLDER)
        {
            has_placeholder = true;
            filled.push(text.replace(SOCKET_PLACEHOLDER, &socket).into());
        } else {
            filled.push(argument.clone());
        }
    }

    if !has_placeholder {
        filled.push("--agent-socket".into());
        filled.push(socket.into());
    }
    filled
}

/// Runs the agent on our own stdio, until it exits.
fn run_agent(session: &mut Session, runner: &Arc<Runner>, program: &Program) -> Result<Exit> {
    let mut agent = runner.launch(
        &program.job()?,
        &[stdout().as_fd(), stderr().as_fd(), stdin().as_fd()],
    )?;
    let abort_message = wait_for_exit(session, &agent)?;

    // It has no pipes to empty, so this only fetches its status.
    let status = agent
        .pump(&Call::within(REPLY_TIMEOUT), &mut sink(), &mut sink())
        .map_err(|error| Error::sandbox(error.to_string()))?;

    let Some(message) = abort_message else {
        return Ok(Exit::of_process(exit_code(status)));
    };
    // Otherwise the live lines have shown it.
    if session.quiet {
        say(format_args!("aborted: {message}"));
    }
    Ok(Exit::ABORTED)
}

/// A signal that the agent gets unless it has exited by then.
#[derive(Clone, Copy)]
struct DueSignal {
    signal: i32,
    at: Instant,
}

impl DueSignal {
    fn after(grace: Duration, signal: i32) -> Self {
        Self {
            signal,
            at: after(grace),
        }
    }
}

/// Passes our signals on to the agent, and ends it after an abort. Returns the abort's message.
fn wait_for_exit(session: &mut Session, agent: &Child) -> Result<Option<String>> {
    let gate = session.host.gate();
    let mut abort_message = None;
    let mut due: Option<DueSignal> = None;

    loop {
        // The run's end stays readable, so it is watched only until it has been seen.
        let unseen_end = match abort_message {
            None => Some(gate.ended()),
            Some(_) => None,
        };
        let mut watches = [
            Watch::read(agent),
            Watch::read(&session.signals),
            Watch::read_if(unseen_end),
        ];
        let timed_out = !fd::poll(&mut watches, due.map(|due| due.at))?;
        let [agent_exit, _, run_end] = &watches;

        if run_end.ready() {
            abort_message = gate.end_message();
            due = Some(DueSignal::after(GRACE_AFTER_ABORT, SIGTERM));
        }
        if agent_exit.ready() {
            return Ok(abort_message);
        }

        if let Some(signal) = session.signals.take() {
            session.interrupted = true;
            agent.signal(signal);
            if due.is_none() {
                due = Some(DueSignal::after(GRACE_AFTER_SIGNAL, SIGKILL));
            }
        } else if timed_out && let Some(overdue) = due {
            agent.signal(overdue.signal);
            due = Some(DueSignal::after(GRACE_AFTER_ABORT, SIGKILL));
        }
    }
}
