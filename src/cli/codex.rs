//! `codex`: gives prompts to Codex, with its commands in the sandbox.

use super::args::Args;
use super::converse;
use super::exit::Exit;
use super::telling::with_result;
use crate::error::Result;
use crate::{Agent, Program};

pub(super) fn main(args: Args) -> Result<Exit> {
    with_result(args, codex)
}

fn codex(args: Args) -> Result<Exit> {
    let mut program = Program::new(args.path("--codex").unwrap_or("codex".into()));
    for setting in args.all("-c") {
        program = program.args(["-c"]).args([setting]);
    }

    let mut agent = Agent::codex(program);
    if let Some(model) = args.text("--model")? {
        agent = agent.model(model);
    }
    if args.has("--tui") {
        return super::tui::main(&args, agent);
    }
    converse::run(&args, agent)
}
