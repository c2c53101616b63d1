//! The supervisor of one prompt: it hears the agent, stops it when it must, and journals one outcome.

use super::gateway::Gateway;
use crate::call::{Call, after};
use crate::error::{Error, Result};
use crate::host::Gate;
use crate::outcome::FailureKind;
use crate::outcome::{RunEnd, RunOutcome};
use crate::plan::{Job, REPLY_TIMEOUT};
use crate::process::{Runner, Service};
use crate::protocol::peer::{Answer, Message, Peer, Trace};
use crate::sys::fd::{self, Watch};
use crossbeam_channel::{Receiver, Sender, never, select};
use serde_json::Value;
use std::fs::File;
use std::io::PipeWriter;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How long an agent has to wind up after it is asked to.
const GRACE: Duration = Duration::from_secs(3);
const MAX_TEXT: usize = 16 << 20;
const MAX_MESSAGES: u64 = 1_000_000;

/// How a prompt ended.
#[derive(Clone)]
pub(crate) enum TurnEnd {
    Completed,
    /// With its kind (`limit`, `provider`, `provider limit`, `protocol`, `transport`, `stall` or `setup`) and its cause.
    Failed(FailureKind, String),
    /// By an abort, a drain or a budget.
    Cancelled(String),
    /// By a signal.
    Interrupted,
    Unknown(String),
}

impl From<Error> for TurnEnd {
    fn from(error: Error) -> Self {
        Self::Failed(FailureKind::Setup, error.to_string())
    }
}

/// One protocol's side of the conversation.
pub(super) trait Driver {
    /// Takes a request or a notification. An error ends the wait, for better or worse.
    fn hear(
        &mut self,
        prompt: &mut Prompt,
        peer: &Arc<Peer>,
        message: Message,
    ) -> Result<(), TurnEnd>;
    /// Asks the agent to stop. Returns false if there is nothing to wait for.
    fn cancel(&mut self, peer: &Peer) -> bool;
}

/// The agent's process.
pub(super) struct Agent {
    pub(super) peer: Arc<Peer>,
    incoming: Receiver<Message>,
    life: Arc<Call>,
}

pub(crate) struct Prompt {
    pub(crate) task: String,
    pub(crate) resume: Option<String>,
    /// The agent's name for the conversation, once it is known.
    pub(crate) conversation: Option<String>,
    /// The answer so far.
    pub(crate) text: String,
    pub(super) gateway: Arc<Gateway>,
    /// How long the agent may be silent.
    stall: Duration,
    trace: Option<Arc<Mutex<File>>>,
    /// Dropping it cancels every call of the agent's.
    calls: Option<PipeWriter>,
    stop: (Sender<TurnEnd>, Receiver<TurnEnd>),
    stopping: Option<(TurnEnd, Instant)>,
    heard: u64,
}

impl Prompt {
    /// `signals` becomes readable when we are to stop.
    pub(crate) fn new(
        gate: &Gate,
        task: String,
        stall: Duration,
        trace: Option<File>,
        signals: OwnedFd,
    ) -> Result<Self> {
        let ((over, calls), stop) = (std::io::pipe()?, crossbeam_channel::bounded(1));
        let (watched, tell) = (gate.clone(), stop.0.clone());
        crate::sys::thread("stop", move || {
            let _ = fd::poll(
                &mut [Watch::read(watched.ended()), Watch::read(&signals)],
                None,
            );
            tell.try_send(
                watched
                    .end_message()
                    .map_or(TurnEnd::Interrupted, TurnEnd::Cancelled),
            )
        })?;
        let (gateway, trace) = (
            Gateway::new(gate.clone(), over),
            trace.map(|file| Arc::new(Mutex::new(file))),
        );
        Ok(Self {
            task,
            resume: None,
            conversation: None,
            text: String::new(),
            gateway,
            stall,
            trace,
            calls: Some(calls),
            stop,
            stopping: None,
            heard: 0,
        })
    }

    pub(super) fn trace(&self, name: &'static str) -> Trace {
        self.trace.clone().map(|file| (file, name))
    }

    /// For another thread to end the prompt with.
    #[cfg(feature = "codex")]
    pub(super) fn stopper(&self) -> Sender<TurnEnd> {
        self.stop.0.clone()
    }

    pub(super) fn start(&self, runner: &Arc<Runner>, job: &Job) -> Result<Agent> {
        let (service, stdin, life) = Service::start(runner, job)?;
        let (peer, incoming) = Peer::start(service, stdin, self.trace("agent"))?;
        Ok(Agent {
            peer: Arc::new(peer),
            incoming,
            life,
        })
    }

    /// Sends a request of the opening, which must be answered within `patience` and without an error.
    pub(super) fn demand(
        &mut self,
        agent: &Agent,
        driver: &mut dyn Driver,
        method: &str,
        params: Value,
        patience: Duration,
    ) -> Result<Value, TurnEnd> {
        let answer = self.ask(agent, driver, method, params, patience)?;
        answer.map_err(|error| {
            TurnEnd::Failed(
                FailureKind::Protocol,
                format!("the agent refused {method}: {error}"),
            )
        })
    }

    pub(super) fn ask(
        &mut self,
        agent: &Agent,
        driver: &mut dyn Driver,
        method: &str,
        params: Value,
        patience: Duration,
    ) -> Result<Answer, TurnEnd> {
        let pending = agent.peer.request(method, params, after(REPLY_TIMEOUT));
        self.wait(agent, driver, &pending.answer, after(patience))
            .map_err(|end| match end {
                TurnEnd::Failed(FailureKind::Stall, cause) => TurnEnd::Failed(
                    FailureKind::Stall,
                    format!("{cause}, and has not answered {method}"),
                ),
                end => end,
            })
    }

    /// Hears the agent until `answer` comes, or the prompt ends.
    pub(super) fn wait(
        &mut self,
        agent: &Agent,
        driver: &mut dyn Driver,
        answer: &Receiver<Answer>,
        deadline: Instant,
    ) -> Result<Answer, TurnEnd> {
        let (mut silent_since, mut answer, stop) =
            (Instant::now(), answer.clone(), self.stop.1.clone());
        loop {
            let until = self
                .stopping
                .as_ref()
                .map_or(deadline.min(after(self.stall)), |(_, until)| *until);
            if Instant::now() >= until {
                return Err(TurnEnd::Failed(
                    FailureKind::Stall,
                    "the agent is taking too long".into(),
                ));
            }
            select! {
                recv(agent.incoming) -> message => {
                    match (message, answer.try_recv()) {
                        (Ok(message), Err(_)) => self.hear(agent, driver, message)?,
                        (message, Ok(answered)) => return message.into_iter().try_for_each(|it| self.hear(agent, driver, it)).and(self.answered(agent, driver, answered)),
                        (Err(_), Err(_)) => return Err(TurnEnd::Failed(FailureKind::Transport, format!("the agent is gone: {}", agent.peer.ended().unwrap_or_default()))),
                    }
                    silent_since = Instant::now();
                }
                recv(answer) -> answered => match answered {
                    Ok(answered) => return self.answered(agent, driver, answered),
                    // The agent is gone. What it said last still counts, unless it only stopped reading.
                    Err(_) => (answer, _) = (never(), agent.life.cancel()),
                },
                recv(stop) -> end => self.begin_to_stop(end.unwrap_or(TurnEnd::Interrupted), agent, driver)?,
                default(until.saturating_duration_since(Instant::now())) => {
                    // It may be waiting for a command, a tool or an approval, which have their own limits.
                    let status = self.gateway.gate.status();
                    let excuse = if status.running() + status.queued() + status.pending() > 0 { self.gateway.gate.limits().command } else { Duration::ZERO };
                    if silent_since.elapsed() >= self.stall.saturating_add(excuse) {
                        return Err(TurnEnd::Failed(FailureKind::Stall, format!("the agent has said nothing for {} s", silent_since.elapsed().as_secs())));
                    }
                }
            }
        }
    }

    /// What the agent said before its answer is heard before it.
    fn answered(
        &mut self,
        agent: &Agent,
        driver: &mut dyn Driver,
        answer: Answer,
    ) -> Result<Answer, TurnEnd> {
        agent
            .incoming
            .try_iter()
            .take(agent.incoming.len())
            .try_for_each(|message| self.hear(agent, driver, message))?;
        Ok(answer)
    }

    fn hear(
        &mut self,
        agent: &Agent,
        driver: &mut dyn Driver,
        message: Message,
    ) -> Result<(), TurnEnd> {
        self.heard += 1;
        if self.heard > MAX_MESSAGES || self.text.len() > MAX_TEXT {
            return Err(TurnEnd::Failed(
                FailureKind::Protocol,
                format!(
                    "the agent floods us: {} messages, and an answer of {} bytes",
                    self.heard,
                    self.text.len()
                ),
            ));
        }
        driver.hear(self, &agent.peer, message)
    }

    fn begin_to_stop(
        &mut self,
        end: TurnEnd,
        agent: &Agent,
        driver: &mut dyn Driver,
    ) -> Result<(), TurnEnd> {
        if self.stopping.is_some() {
            return Ok(());
        }
        self.stopping = Some((end.clone(), after(GRACE)));
        let is_worth_waiting = driver.cancel(&agent.peer);
        self.calls = None;
        if is_worth_waiting { Ok(()) } else { Err(end) }
    }

    /// Ends the agent: by closing its input, and after a grace by force. Returns the true end, which
    /// is ours if we stopped it, whatever the agent made of that.
    pub(super) fn dismiss(&mut self, agent: Agent, end: TurnEnd) -> TurnEnd {
        let stopped = self
            .stopping
            .take()
            .map(|(end, _)| end)
            .or(self.gateway.gate.end_message().map(TurnEnd::Cancelled))
            .or(self.stop.1.try_recv().ok());
        self.calls = None;
        agent.peer.finish();
        let deadline = after(if stopped.is_none() && matches!(end, TurnEnd::Completed) {
            GRACE
        } else {
            GRACE / 6
        });
        while Instant::now() < deadline
            && agent
                .incoming
                .recv_deadline(deadline)
                .map(|message| agent.peer.decline(message))
                .is_ok()
        {}
        agent.life.cancel();
        // The reader kills the agent's tree before it lets the channel go.
        while agent.incoming.recv_timeout(REPLY_TIMEOUT).is_ok() {}
        stopped.unwrap_or(end)
    }

    /// Closes the host with the one `stop` record. It fails if a process may be left.
    pub(crate) fn finish(&self, end: &TurnEnd) -> Result<()> {
        let (outcome, kind, cause) = match end {
            TurnEnd::Completed => (RunOutcome::Completed, None, None),
            TurnEnd::Failed(kind, cause) => (RunOutcome::Failed, Some(kind), Some(cause)),
            TurnEnd::Cancelled(cause) => (RunOutcome::Cancelled, None, Some(cause)),
            TurnEnd::Interrupted => (RunOutcome::Interrupted, None, None),
            TurnEnd::Unknown(cause) => (RunOutcome::Unknown, None, Some(cause)),
        };
        let gate = &self.gateway.gate;
        let text = gate.journals_contents().then_some(&self.text);
        let record = RunEnd {
            kind: kind.copied(),
            cause: cause.cloned(),
            conversation: self.conversation.clone(),
            bytes_out: Some(self.text.len()),
            output: text.cloned(),
            ..RunEnd::new(outcome)
        };
        gate.close(Duration::ZERO, Some(record))
    }
}
