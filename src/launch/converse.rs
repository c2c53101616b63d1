//! From an `Agent` to a conversation with Codex or an ACP agent.

use super::agent::{Agent, Protocol};
use super::agent_run::AgentRun;
use super::pin;
use crate::agents::{LiveAgent, Opening, Settings, Wiring, acp, codex};
use crate::error::{Code, Context, Error, ErrorKind, Result};
use crate::host::{Gate, Ticket, TurnQueue, TurnRequest};
use crate::outcome::{AgentEnd, Outcome};
use crate::process::Program;
use crate::sandbox::{AgentNeeds, LocalHandle};
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

const DEFAULT_STALL: Duration = Duration::from_secs(900);
const OWNER_ONLY: u32 = 0o600;
const HOW_TO_PREPARE: &str = "build it with LocalSandbox::builder(workspace).agent(&agent)";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Length {
    /// The agent's prompt, and a close.
    OneTurn,
    UntilClosed,
}

/// An agent whose process has started.
pub(super) struct Started {
    agent: LiveAgent,
    queue: EndOnDrop,
    /// The turn that speaks for the whole, if there is only one.
    only_turn: Option<Ticket>,
}

/// Whatever becomes of the agent's thread, every turn gets its end.
struct EndOnDrop(Arc<TurnQueue>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.end("the agent's thread has failed");
    }
}

/// An error means that the agent never started.
pub(super) fn start(run: &AgentRun, agent: &Agent, length: Length) -> Result<Started> {
    if agent.protocol == Protocol::Vibe {
        let cause = "Vibe's own protocol has one turn, so give it to Host::run";
        return Err(
            Error::refusal(Code::Unsupported, cause).help("or use vibe-acp, with Agent::acp")
        );
    }
    let program = run.program_of(agent)?;
    if length == Length::OneTurn && agent.prompt.is_none() {
        return Err(Error::invalid("this agent needs a prompt"));
    }
    let sandbox = local_sandbox(&run.gate)?;

    // Others see the queue only after this, so the agent's own prompt is the first.
    let queue = EndOnDrop(run.gate.new_queue(agent.protocol == Protocol::Codex));
    let first_turn = add_own_prompt(&queue.0, agent)?;
    if length == Length::OneTurn {
        queue.0.close_as(agent.by);
    }
    if agent.editor.is_some() {
        queue.0.reserve_for_editor();
    }
    run.gate.publish(queue.0.clone());

    let launched = launch(run, agent, program, sandbox, &queue.0);
    Ok(Started {
        agent: launched.inspect_err(|error| queue.0.end(&error.to_string()))?,
        queue,
        only_turn: first_turn.filter(|_| length == Length::OneTurn),
    })
}

fn add_own_prompt(queue: &TurnQueue, agent: &Agent) -> Result<Option<Ticket>> {
    let Some(text) = agent.prompt.clone() else {
        return Ok(None);
    };
    let request = TurnRequest {
        text,
        ..TurnRequest::default()
    };

    match queue.prompt(&agent.by.into(), request) {
        Ok(accepted) => Ok(Some(accepted.turn)),
        Err(error) => Err(Error::new(ErrorKind::Aborted, error.to_string())),
    }
}

impl Started {
    pub(super) fn queue(&self) -> Arc<TurnQueue> {
        self.queue.0.clone()
    }

    /// Returns when the agent is gone.
    pub(super) fn converse(self) -> AgentEnd {
        let (mut end, tokens) = self.agent.converse();

        let only_result = self.only_turn.as_ref().and_then(Ticket::result);
        if let Some(result) = only_result
            && end.outcome == Outcome::Completed
        {
            end = result.end.clone();
        }
        end.conversation = self.queue.0.id();

        let answer = only_result.and_then(|result| result.text.as_deref());
        AgentEnd {
            end,
            answer: answer.map(str::to_owned),
            tokens,
        }
    }
}

fn launch(
    run: &AgentRun,
    agent: &Agent,
    program: Program,
    sandbox: &LocalHandle,
    queue: &Arc<TurnQueue>,
) -> Result<LiveAgent> {
    let state = agent.state.as_deref();

    let mut pin = None;
    if let Some(listing) = &agent.pin {
        let checked = pin::check(listing, program.argv[0].as_ref(), &run.gate, sandbox);
        pin = Some(checked.context(format_args!("the pin {}", listing.display()))?);
    }

    if agent.protocol == Protocol::Codex {
        let setup = codex::Setup::new(program, state)?;
        check_prepared(sandbox, &setup.needs())?;
        codex::start(
            wire(run, agent, queue, pin)?,
            sandbox,
            setup,
            agent.model.clone(),
        )
    } else {
        let setup = acp::Setup::new(program, state, sandbox.workspace())?;
        check_prepared(sandbox, &setup.needs())?;
        acp::start(wire(run, agent, queue, pin)?, sandbox, setup)
    }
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

fn wire(
    run: &AgentRun,
    agent: &Agent,
    queue: &Arc<TurnQueue>,
    pin: Option<String>,
) -> Result<Wiring> {
    let stall = agent.stall.unwrap_or(DEFAULT_STALL);
    if stall.is_zero() {
        return Err(Error::invalid("the stall time must be above zero"));
    }

    let mut trace = None;
    if let Some(path) = &agent.trace {
        let step = format!("cannot use the trace {}", path.display());
        trace = Some(open_hidden(path, &run.gate).context(step)?);
    }

    let opening = match (agent.editor, &agent.resume, &agent.fork) {
        (Some(warn), ..) => Opening::LeftToEditor(warn),
        (None, Some(id), _) => Opening::Resume(id.clone()),
        (None, None, Some(id)) => Opening::Fork(id.clone()),
        (None, None, None) => Opening::New,
    };
    let settings = Settings {
        opening,
        pin,
        stall,
        idle: agent.idle,
    };
    let interrupt = run.running.as_fd().try_clone_to_owned()?;
    Wiring::new(&run.gate, queue.clone(), settings, trace, interrupt)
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
