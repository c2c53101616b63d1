//! `acp`: gives one prompt to an ACP agent, which runs wholly in the sandbox.

use super::args::Args;
use super::configure::host_builder;
use super::converse;
use super::exit::Exit;
use crate::Program;
use crate::agents::acp::{self, Options};
use crate::agents::state_folder;
use crate::config::Config;
use crate::error::{Context, Result};
use crate::net::bridge::Bridge;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

pub(super) fn main(args: Args) -> Result<Exit> {
    let prompt = converse::prompt(&args)?;
    let config = converse::local_config(&args)?;
    let Some((name, arguments)) = args.rest.split_first() else {
        return Err(args.mistake("acp needs the agent's command line"));
    };

    let shim = std::env::current_exe()?;
    let mut program = Program::new(name).args(arguments);
    let mut shown_programs = vec![program.resolve()?];
    shown_programs.extend(scripts_among(arguments));
    shown_programs.push(shim.clone());

    let home = agents_home(&args, &config, name)?;
    let bridge = bridge_of(&config)?;
    let asked = config.keys().model_bridge.as_ref();
    let placeholder = asked
        .zip(bridge.as_ref())
        .map(|(asked, bridge)| (asked.key_env.clone(), bridge.placeholder.clone()));
    let key = bridge.as_ref().map(|bridge| bridge.key.clone());

    let start_sandbox = || {
        let host = host_builder(&args, &config, |mut sandbox| {
            sandbox.options.programs = shown_programs;
            sandbox.options.home = Some(home);
            sandbox.options.needs_no_python = true;
            match placeholder {
                Some((variable, value)) => sandbox.env(variable, value),
                None => sandbox,
            }
        })?;
        Ok(host.secret(key.unwrap_or_default()))
    };

    let options = Options {
        program,
        shim,
        bridge,
    };
    converse::run_one_turn(
        &args,
        &config,
        prompt,
        start_sandbox,
        |conversation, turn| acp::run(conversation, turn, options),
    )
}

/// The agent may be a script for an interpreter, as in `node /opt/agent/main.js`.
fn scripts_among(arguments: &[OsString]) -> Vec<PathBuf> {
    arguments
        .iter()
        .map(PathBuf::from)
        .filter(|path| path.is_absolute() && path.is_file())
        .collect()
}

/// The lasting folder that the agent has as its home. Unless `--state` names one, there is one for
/// each agent and workspace.
fn agents_home(args: &Args, config: &Config, agent: &OsStr) -> Result<PathBuf> {
    let named = config.keys().workspace();
    let workspace = named
        .canonicalize()
        .context(format_args!("cannot use the workspace {}", named.display()))?;

    if let Some(folder) = args.path("--state") {
        state_folder::make_private(&folder)?;
        return Ok(folder);
    }

    let agent_name = Path::new(agent).file_name().unwrap_or_default();
    let label = format!("acp-{}", agent_name.to_string_lossy());
    state_folder::prepare(&label, &workspace)
}

/// Makes the config's model bridge.
fn bridge_of(config: &Config) -> Result<Option<Bridge>> {
    let Some(asked) = &config.keys().model_bridge else {
        return Ok(None);
    };

    let bridge =
        Bridge::new(asked.port.get(), &asked.upstream, &asked.key_env).context("modelBridge")?;
    Ok(Some(bridge))
}
