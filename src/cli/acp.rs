//! `acp`: gives prompts to an ACP agent, which runs wholly in the sandbox.

use super::args::Args;
use super::converse;
use super::exit::Exit;
use crate::error::Result;
use crate::{Agent, Program};

pub(super) fn main(args: Args) -> Result<Exit> {
    let Some((name, arguments)) = args.rest.split_first() else {
        return Err(args.mistake("acp needs the agent's command line"));
    };

    let mut agent = Agent::acp(Program::new(name).args(arguments));
    if let Some(folder) = args.path("--state") {
        agent = agent.state(folder);
    }
    converse::run(&args, agent)
}
