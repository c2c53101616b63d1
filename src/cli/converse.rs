//! What `codex` and `acp` share: one prompt goes to the agent, and its answer is printed.

use super::args::Args;
use super::configure::{host_builder, load_config};
use super::exit::Exit;
use super::inert::inert;
use super::output::{print, say};
use super::session::{CallLines, Session};
use crate::error::{Error, Result};
use crate::{Agent, Outcome, Report};
use std::io::{IsTerminal, stdout};
use std::time::Duration;

/// It stands in for any longer time, which a `Duration` might not hold.
const MAX_STALL_SECONDS: f64 = 1e9;

pub(super) fn prompt(args: &Args) -> Result<String> {
    args.text("-p")?
        .ok_or_else(|| args.mistake("a prompt is needed"))
}

/// Starts the host, has it run the agent, closes it, and tells how that went.
pub(super) fn run_one_turn(args: &Args, agent: Agent) -> Result<Exit> {
    let config = load_config(args)?;
    if !config.keys().is_local() {
        return Err(Error::invalid(
            "this agent needs a local sandbox: a workspace, and no \"via\"",
        ));
    }
    let agent = with_shared_flags(agent.for_command(), args)?;

    let start_sandbox = || host_builder(args, &config, |sandbox| sandbox.agent(&agent));
    let session = Session::start(args, &config, CallLines::Shown, start_sandbox)?;
    let ran = session.run(agent);

    // Whatever has failed, the journal gets its last record, and the owner the answer so far.
    let outcome = ran.as_ref().map_or(Outcome::Failed, Report::outcome);
    let closed = session.host.finish(outcome, None);
    let exit = match ran {
        Ok(report) => print_report(&report, &session, closed),
        Err(error) => {
            say(format_args!("error: {error}"));
            Exit::of_error(&error)
        }
    };
    Ok(exit)
}

fn with_shared_flags(mut agent: Agent, args: &Args) -> Result<Agent> {
    if let Some(seconds) = args.text("--stall")? {
        agent = agent.stall(stall_time(&seconds, args)?);
    }
    if let Some(id) = args.text("--resume")? {
        agent = agent.resume(id);
    }
    if let Some(id) = args.text("--fork")? {
        agent = agent.fork(id);
    }
    if let Some(listing) = args.path("--pin") {
        agent = agent.pin(listing);
    }
    if let Some(path) = args.path("--trace") {
        agent = agent.trace(path);
    }
    Ok(agent)
}

fn stall_time(given: &str, args: &Args) -> Result<Duration> {
    match given.parse::<f64>() {
        Ok(seconds) if seconds > 0.0 => {
            let time = Duration::from_secs_f64(seconds.min(MAX_STALL_SECONDS));
            // Less would be rounded to zero, which an `Agent` refuses.
            Ok(time.max(Duration::from_nanos(1)))
        }
        _ => Err(args.mistake("--stall takes a number of seconds")),
    }
}

/// A failure to close the host or to print counts as one of the infrastructure.
fn print_report(report: &Report, session: &Session, closed: Result<()>) -> Exit {
    let printed = print_answer(report.answer());
    if let Some(id) = report.conversation() {
        say(format_args!("conversation: {}", inert(id)));
    }
    let exit = report_end(report, session);

    let Err(error) = closed.and(printed) else {
        return exit;
    };
    say(format_args!("error: {error}"));
    Exit::INFRASTRUCTURE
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
fn report_end(report: &Report, session: &Session) -> Exit {
    match report.outcome() {
        Outcome::Completed => Exit::FINISHED,
        Outcome::Cancelled => {
            session.tell_of_abort(report);
            Exit::ABORTED
        }
        Outcome::Interrupted => {
            say("interrupted");
            Exit::LIMIT
        }
        _ => {
            say(format_args!(
                "error: {}",
                report.cause().unwrap_or_default()
            ));
            match report.kind() {
                Some("limit" | "deadline") => Exit::LIMIT,
                _ => Exit::INFRASTRUCTURE,
            }
        }
    }
}
