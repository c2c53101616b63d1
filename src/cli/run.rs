//! `run`: has the host run Vibe on our own stdio, and passes on its exit code.

use super::args::Args;
use super::configure::load_config;
use super::continuing::continue_if_asked;
use super::exit::Exit;
use super::host_setup::{host_builder, warn_if_vibe_denies};
use super::printing::output::say_error;
use super::session::{CallLines, Session};
use super::telling::{wants_result, with_result};
use crate::error::Result;
use crate::{Agent, Outcome, Program, Report};

pub(super) fn main(args: Args) -> Result<Exit> {
    with_result(args, run)
}

fn run(args: Args) -> Result<Exit> {
    let Some((name, arguments)) = args.rest.split_first() else {
        return Err(args.mistake("run needs the agent's command line"));
    };
    let agent = Agent::vibe(Program::new(name).args(arguments)).inherit_stdio(true);
    let config = load_config(&args)?;
    let agent = continue_if_asked(agent, &args, &config)?;

    let start_sandbox = || host_builder(&args, &config, |sandbox| sandbox.agent(&agent));
    let mut session = Session::start(&args, &config, CallLines::Shown, start_sandbox)?;

    warn_if_vibe_denies(&args.rest);

    // Only its export has the answer, and the conversation's id, which `--continue` will need.
    let agent = agent.wanting_export(session.is_kept() || wants_result(&args));
    let exit = match session.run(agent) {
        Ok(report) => {
            session.interrupted = report.outcome() == Outcome::Interrupted;
            session.note_answer(&report);
            report_end(&report, &session)
        }
        // It is not returned, because the journal's last record needs the exit code.
        Err(error) => Exit::after_telling(&error),
    };
    Ok(session.finish(None, Some(exit)))
}

/// Says what the agent could not have said itself, and gives the code to exit with.
fn report_end(report: &Report, session: &Session) -> Exit {
    if report.outcome() == Outcome::Cancelled {
        session.tell_of_abort(report);
        return Exit::ABORTED;
    }

    let Some(code) = report.exit_code() else {
        say_error(report.cause().unwrap_or_default());
        return Exit::INFRASTRUCTURE;
    };
    Exit::of_process(code)
}
