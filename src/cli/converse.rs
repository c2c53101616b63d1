//! What `codex` and `acp` share: one prompt goes to the agent, and its answer is printed.

use super::args::Args;
use super::configure::load_config;
use super::exit::Exit;
use super::inert::inert;
use super::output::{print, say};
use super::session::{CallLines, Session};
use crate::HostBuilder;
use crate::agents::{Conversation, Turn, TurnEnd};
use crate::config::Config;
use crate::error::{Context, Error, Result};
use crate::host::Gate;
use crate::outcome::FailureKind;
use std::fs::File;
use std::io::{IsTerminal, stdout};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

const DEFAULT_STALL: Duration = Duration::from_secs(900);
/// It stands in for any longer time, which a `Duration` might not hold.
const MAX_STALL_SECONDS: f64 = 1e9;
const OWNER_ONLY: u32 = 0o600;

pub(super) fn prompt(args: &Args) -> Result<String> {
    args.text("-p")?
        .ok_or_else(|| args.mistake("a prompt is needed"))
}

/// The config, which must describe a sandbox on this machine.
pub(super) fn local_config(args: &Args) -> Result<Config> {
    let config = load_config(args)?;
    if !config.keys().is_local() {
        return Err(Error::invalid(
            "this agent needs a local sandbox: a workspace, and no \"via\"",
        ));
    }
    Ok(config)
}

/// Starts the host, has `run_agent` take one turn on it, closes it, and tells how that went.
pub(super) fn run_one_turn(
    args: &Args,
    config: &Config,
    prompt: String,
    start_sandbox: impl FnOnce() -> Result<HostBuilder>,
    run_agent: impl FnOnce(&mut Conversation, &mut Turn) -> Result<TurnEnd>,
) -> Result<Exit> {
    let stall = stall(args)?;
    let resume = args.text("--resume")?;

    let session = Session::start(args, config, CallLines::Shown, start_sandbox)?;
    let gate = session.host.gate();
    let trace = trace(args, gate)?;
    let signals = session.signals.as_fd().try_clone_to_owned()?;

    let mut turn = Turn::new(gate, prompt, stall, signals)?;
    let mut conversation = Conversation::new(gate, &turn, resume, trace);
    let ran = run_agent(&mut conversation, &mut turn);

    // Whatever has failed, the journal gets its last record, and the owner the answer so far.
    let recorded_end = ran.clone().unwrap_or_else(TurnEnd::from);
    let closed = conversation.close(&turn, &recorded_end);
    let printed = print_answer(turn.answer());
    if let Some(id) = conversation.id() {
        say(format_args!("conversation: {}", inert(id)));
    }

    let exit = report_end(ran?, &session);
    if let Err(error) = closed.and(printed) {
        // Of this kind, so that it exits as a failure of the infrastructure.
        return Err(Error::sandbox(error.to_string()));
    }
    Ok(exit)
}

fn stall(args: &Args) -> Result<Duration> {
    let Some(given) = args.text("--stall")? else {
        return Ok(DEFAULT_STALL);
    };

    match given.parse::<f64>() {
        Ok(seconds) if seconds > 0.0 => Ok(Duration::from_secs_f64(seconds.min(MAX_STALL_SECONDS))),
        _ => Err(args.mistake("--stall takes a number of seconds")),
    }
}

fn trace(args: &Args, gate: &Gate) -> Result<Option<File>> {
    let Some(path) = args.path("--trace") else {
        return Ok(None);
    };

    let file = open_hidden(&path, gate)
        .context(format_args!("cannot use the trace {}", path.display()))?;
    Ok(Some(file))
}

/// Opens a file to append to, and keeps it from commands.
fn open_hidden(path: &Path, gate: &Gate) -> Result<File> {
    let mut options = File::options();
    options.append(true).create(true).mode(OWNER_ONLY);
    let open = || Ok(options.open(path)?);

    // Such as /dev/stderr, which is not ours to hide.
    let is_stream = path.metadata().is_ok_and(|metadata| !metadata.is_file());
    match gate.local() {
        Some(sandbox) if !is_stream => sandbox.open_hidden(path, open),
        _ => open(),
    }
}

/// A terminal gets no escapes from the agent. A pipe gets its text as it is.
fn print_answer(answer: &str) -> Result<()> {
    if answer.is_empty() {
        return Ok(());
    }

    let is_terminal = stdout().is_terminal();
    let mut lines = Vec::new();
    for line in answer.lines() {
        if is_terminal {
            lines.push(inert_but_for_tabs(line));
        } else {
            lines.push(line.to_owned());
        }
    }
    print(lines.join("\n"))
}

fn inert_but_for_tabs(line: &str) -> String {
    let cells: Vec<_> = line.split('\t').map(inert).collect();
    cells.join("\t")
}

/// Says why the turn did not complete, if it did not, and gives the code to exit with.
fn report_end(end: TurnEnd, session: &Session) -> Exit {
    match end {
        TurnEnd::Completed => Exit::FINISHED,
        TurnEnd::Failed(FailureKind::Limit, cause) => {
            say(format_args!("error: {cause}"));
            Exit::LIMIT
        }
        TurnEnd::Failed(_, cause) | TurnEnd::Unknown(cause) => {
            say(format_args!("error: {cause}"));
            Exit::INFRASTRUCTURE
        }
        TurnEnd::Cancelled(cause) => {
            // Otherwise the live lines have told of it.
            if session.quiet {
                say(format_args!("aborted: {cause}"));
            }
            Exit::ABORTED
        }
        TurnEnd::Interrupted => {
            say("interrupted");
            Exit::LIMIT
        }
    }
}
