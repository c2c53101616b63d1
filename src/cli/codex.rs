//! `codex`: gives Codex one prompt, with its commands in the sandbox.

use super::args::Args;
use super::configure::host_builder;
use super::converse;
use super::exit::Exit;
use crate::Program;
use crate::agents::codex::{self, CodexHome, Options};
use crate::error::Result;
use std::ffi::OsString;

const INSTALL_HELP: &str =
    "install Codex with `npm install -g @openai/codex`, or name it with --codex";

pub(super) fn main(args: Args) -> Result<Exit> {
    let prompt = converse::prompt(&args)?;
    let config = converse::local_config(&args)?;

    let mut program = Program::new(args.path("--codex").unwrap_or("codex".into()));
    let program_path = program
        .resolve()
        .map_err(|error| error.help(INSTALL_HELP))?;

    let home = CodexHome::prepare()?;
    let homes = [home.users.clone(), home.ours.clone()];

    let start_sandbox = || {
        host_builder(&args, &config, |mut sandbox| {
            // The executor is the same program, run inside.
            sandbox.options.programs.push(program_path);
            // They hold Codex's credentials, and settings that it obeys on the host.
            sandbox.options.private.extend(homes);
            sandbox.options.needs_no_python = true;
            sandbox
        })
    };

    let options = Options {
        program,
        home,
        model: args.text("--model")?,
        overrides: args.all("-c").map(OsString::from).collect(),
    };
    converse::run_one_turn(
        &args,
        &config,
        prompt,
        start_sandbox,
        |conversation, turn| codex::run(conversation, turn, options),
    )
}
