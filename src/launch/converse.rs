//! From an `Agent` to one turn of Codex or of an ACP agent.

use super::agent::Agent;
use crate::agents::{Conversation, Turn, TurnEnd, acp, codex};
use crate::error::{Context, Error, Result};
use crate::host::{Gate, RunningAgent};
use crate::outcome::{AgentEnd, RunEnd};
use crate::process::Program;
use crate::sandbox::{AgentNeeds, LocalHandle};
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

const DEFAULT_STALL: Duration = Duration::from_secs(900);
const OWNER_ONLY: u32 = 0o600;
const HOW_TO_PREPARE: &str = "build it with LocalSandbox::builder(workspace).agent(&agent)";

pub(super) fn run_codex(
    gate: &Gate,
    running: &RunningAgent,
    program: Program,
    agent: &Agent,
) -> Result<AgentEnd> {
    let sandbox = local_sandbox(gate)?;
    let setup = codex::Setup::new(program, agent.state.as_deref())?;
    check_prepared(sandbox, &setup.needs())?;

    take_one_turn(gate, running, agent, |conversation, turn| {
        codex::run(conversation, turn, sandbox, setup, agent.model.clone())
    })
}

pub(super) fn run_acp(
    gate: &Gate,
    running: &RunningAgent,
    program: Program,
    agent: &Agent,
) -> Result<AgentEnd> {
    let sandbox = local_sandbox(gate)?;
    let setup = acp::Setup::new(program, agent.state.as_deref(), sandbox.workspace())?;
    check_prepared(sandbox, &setup.needs())?;

    take_one_turn(gate, running, agent, |conversation, turn| {
        acp::run(conversation, turn, sandbox, setup)
    })
}

fn local_sandbox(gate: &Gate) -> Result<&LocalHandle> {
    gate.local()
        .ok_or_else(|| Error::invalid("this agent needs a local sandbox").help(HOW_TO_PREPARE))
}

/// In any other sandbox the agent would not be found, or its credentials might be.
fn check_prepared(sandbox: &LocalHandle, needs: &AgentNeeds) -> Result<()> {
    if sandbox.provisions().meets(needs) {
        return Ok(());
    }
    Err(Error::invalid("the sandbox was not built for this agent").help(HOW_TO_PREPARE))
}

fn take_one_turn(
    gate: &Gate,
    running: &RunningAgent,
    agent: &Agent,
    run_agent: impl FnOnce(&mut Conversation, &mut Turn) -> Result<TurnEnd>,
) -> Result<AgentEnd> {
    let Some(prompt) = agent.prompt.clone() else {
        return Err(Error::invalid("this agent needs a prompt"));
    };
    let stall = agent.stall.unwrap_or(DEFAULT_STALL);
    if stall.is_zero() {
        return Err(Error::invalid("the stall time must be above zero"));
    }

    let mut trace = None;
    if let Some(path) = &agent.trace {
        let step = format!("cannot use the trace {}", path.display());
        trace = Some(open_hidden(path, gate).context(step)?);
    }

    let interrupt = running.as_fd().try_clone_to_owned()?;
    let mut turn = Turn::new(gate, prompt, stall, interrupt)?;
    let mut conversation = Conversation::new(gate, &turn, agent.resume.clone(), trace);
    let end = run_agent(&mut conversation, &mut turn)?;

    Ok(AgentEnd {
        end: RunEnd {
            conversation: conversation.id().map(str::to_owned),
            ..end.to_record()
        },
        tokens: turn.tokens(),
        answer: Some(turn.into_answer()),
    })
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
