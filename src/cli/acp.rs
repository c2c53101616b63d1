//! `acp`: gives prompts to an ACP agent, which runs wholly in the sandbox.

use super::args::Args;
use super::converse;
use super::exit::Exit;
use super::printing::output::warn;
use super::prompt_loop;
use super::telling::with_result;
use crate::error::Result;
use crate::{Agent, Program};
use std::io::{IsTerminal, stdin};

pub(super) fn main(args: Args) -> Result<Exit> {
    with_result(args, acp)
}

fn acp(args: Args) -> Result<Exit> {
    let Some((name, arguments)) = args.rest.split_first() else {
        return Err(args.mistake("acp needs the agent's command line"));
    };

    let mut agent = Agent::acp(Program::new(name).args(arguments));
    if let Some(folder) = args.path("--state") {
        agent = agent.state(folder);
    }
    if args.has("--editor") {
        return serve_editor(&args, agent);
    }

    let has_other_prompts = args.has("-p") || args.has("--keep");
    if !has_other_prompts && stdin().is_terminal() {
        return converse::run_with(&args, agent, prompt_loop::run);
    }
    converse::run(&args, agent)
}

fn serve_editor(args: &Args, agent: Agent) -> Result<Exit> {
    for flag in ["-p", "--keep", "--continue", "--resume", "--fork"] {
        if args.has(flag) {
            return Err(args.mistake(format!(
                "--editor excludes {flag}, because the editor opens the sessions and prompts them"
            )));
        }
    }
    let agent = agent.for_editor(|warning| warn(warning));
    converse::run_with(args, agent, converse::keep)
}
