//! What `codex` and `acp` share: the host around the agent, and the report of its end.

use super::answer::{print_answer, tell_of_end};
use super::args::Args;
use super::configure::load_config;
use super::continuing::continue_if_asked;
use super::exit::Exit;
use super::host_setup::{host_builder, runs_to_keep};
use super::keeping::needs_own_socket;
use super::piped_prompt::typed_or_piped;
use super::session::{CallLines, Session};
use super::signals::{catch_signals_for_tui, catch_stop_signals};
use crate::error::{Error, Result};
use crate::{Agent, Conversation, Outcome, Report};

/// Runs the agent for one prompt, or with `--keep` until it is closed.
pub(super) fn run(args: &Args, agent: Agent) -> Result<Exit> {
    if args.has("--keep") {
        return run_with(args, agent, keep);
    }
    if !args.has("-p") {
        return Err(args.mistake("a prompt is needed, or --keep"));
    }
    run_with(args, agent, Session::run)
}

/// The prompts come from the control socket, or from an editor.
pub(super) fn keep(session: &Session, agent: Agent) -> Result<Report> {
    session.attend(|| Conversation::start(&session.host, agent)?.wait_for_end())
}

/// Starts the host, has `drive` take the agent to its end, closes the host, and tells how that went.
pub(super) fn run_with(
    args: &Args,
    agent: Agent,
    drive: impl FnOnce(&Session, Agent) -> Result<Report>,
) -> Result<Exit> {
    let config = load_config(args)?;
    if !config.keys().is_local() {
        return Err(Error::invalid(
            "this agent needs a local sandbox: a workspace, and no \"via\"",
        ));
    }
    if needs_own_socket(args, &config) && runs_to_keep(args, &config) == 0 {
        return Err(args.mistake(
            "--keep needs --control, on which the prompts come, since \"keepRuns\" is 0",
        ));
    }
    let agent = with_shared_flags(agent.for_command(), args)?;
    let agent = continue_if_asked(agent, args, &config)?;

    let (signals, call_lines) = if args.takes_and_has("--tui") {
        (catch_signals_for_tui()?, CallLines::Hidden)
    } else {
        (catch_stop_signals()?, CallLines::Shown)
    };
    let start_sandbox = || host_builder(args, &config, |sandbox| sandbox.agent(&agent));
    let mut session = Session::start_with(signals, args, &config, call_lines, start_sandbox)?;
    let ran = drive(&session, agent);

    // Whatever has failed, the journal gets its last record, and the owner the answer so far.
    let outcome = ran.as_ref().map_or(Outcome::Failed, Report::outcome);
    let closed = session.host.finish(outcome, None);
    let exit = match ran {
        Ok(report) => {
            session.note_answer(&report);
            print_report(&report, &session, closed)
        }
        Err(error) => Exit::after_telling(&error),
    };
    Ok(session.end_with(exit))
}

fn with_shared_flags(mut agent: Agent, args: &Args) -> Result<Agent> {
    if let Some(prompt) = args.text("-p")? {
        agent = agent.prompt(typed_or_piped(prompt)?);
    }
    if let Some(time) = args.time_above_zero("--idle")? {
        agent = agent.idle(time);
    }
    if let Some(time) = args.time_above_zero("--stall")? {
        agent = agent.stall(time);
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

/// A failure to close the host or to print counts as one of the infrastructure.
fn print_report(report: &Report, session: &Session, closed: Result<()>) -> Exit {
    let printed = print_answer(report.answer());
    let exit = report_end(report, session);

    let Err(error) = closed.and(printed) else {
        return exit;
    };
    Exit::after_telling(&error);
    Exit::INFRASTRUCTURE
}

/// Says why the agent did not complete, if it did not, and gives the code to exit with.
fn report_end(report: &Report, session: &Session) -> Exit {
    if report.outcome() == Outcome::Cancelled {
        session.tell_of_abort(report);
        return Exit::ABORTED;
    }
    tell_of_end(report.outcome(), report.kind(), report.cause())
}
