//! Talks to an agent during one turn: sends requests, hears all that it says meanwhile, and stops
//! it when it must.

use super::process::AgentProcess;
use super::turn::{GRACE, Turn};
use super::turn_end::TurnEnd;
use crate::call::after;
use crate::outcome::FailureKind;
use crate::process::REPLY_TIMEOUT;
use crate::protocol::RpcError;
use crate::protocol::peer::{Answer, Message, Peer};
use crate::usage::Usage;
use crossbeam_channel::{Receiver, RecvError, never, select};
use serde_json::Value;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long an agent has to answer `initialize`, and other requests that take no work.
pub(super) const SHORT_REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// How long it has to open a conversation, for which it may load a long history.
pub(super) const OPENING_TIMEOUT: Duration = Duration::from_secs(1200);
/// How long an agent has to exit after a turn that did not complete.
const SHORT_GRACE: Duration = Duration::from_millis(500);

/// One protocol's side of a turn.
pub(super) trait Driver {
    /// Takes a request or a notification, and adds what the agent says to the turn's `answer`.
    fn hear(
        &mut self,
        peer: &Arc<Peer>,
        message: Message,
        answer: &mut String,
    ) -> Result<(), TurnEnd>;

    /// Asks the agent to stop.
    fn cancel(&mut self, peer: &Peer) -> Cancellation;
}

pub(super) enum Cancellation {
    /// The agent has been asked, and will say when it has stopped.
    Requested,
    /// The agent has not begun the turn, so there is nothing to wait for.
    NothingToStop,
}

pub(super) struct Exchange<'a> {
    agent: AgentProcess,
    turn: &'a mut Turn,
}

/// The state of one wait for the answer to a request.
struct Wait {
    pending: Receiver<Answer>,
    answer: Option<Answer>,
    last_heard: Instant,
}

/// The end of a turn whose agent has refused a request that the turn cannot do without.
pub(super) fn refused(method: &str, error: &RpcError) -> TurnEnd {
    let cause = format!("the agent refused {method}: {error}");
    TurnEnd::failed(FailureKind::Protocol, cause)
}

impl<'a> Exchange<'a> {
    pub(super) fn new(agent: AgentProcess, turn: &'a mut Turn) -> Self {
        Self { agent, turn }
    }

    pub(super) fn prompt(&self) -> &str {
        &self.turn.prompt
    }

    /// Keeps the tokens that the agent has reported for the turn.
    pub(super) fn set_tokens(&mut self, tokens: Usage) {
        self.turn.tokens = tokens;
    }

    pub(super) fn notify(&self, method: &str, params: Value) {
        self.agent.peer.notify(method, params);
    }

    /// Sends a request, and hears the agent until it answers.
    pub(super) fn request(
        &mut self,
        driver: &mut dyn Driver,
        method: &str,
        params: Value,
        timeout: Duration,
    ) -> Result<Answer, TurnEnd> {
        let peer = &self.agent.peer;
        let pending = peer.request(method, params, after(REPLY_TIMEOUT));

        match self.wait(driver, pending.answer.clone(), after(timeout)) {
            Err(TurnEnd::Failed(FailureKind::Stall, cause)) => {
                let cause = format!("{cause}, and has not answered {method}");
                Err(TurnEnd::failed(FailureKind::Stall, cause))
            }
            other => other,
        }
    }

    /// Sends a request that the turn cannot do without. A refusal ends the turn.
    pub(super) fn require(
        &mut self,
        driver: &mut dyn Driver,
        method: &str,
        params: Value,
        timeout: Duration,
    ) -> Result<Value, TurnEnd> {
        let answer = self.request(driver, method, params, timeout)?;

        answer.map_err(|error| refused(method, &error))
    }

    /// Hears the agent until the turn ends, for a protocol that tells of that in a notification.
    pub(super) fn hear_until_end(&mut self, driver: &mut dyn Driver) -> TurnEnd {
        match self.wait(driver, never(), after(Duration::MAX)) {
            Ok(_) => TurnEnd::Unknown("the turn did not end".into()),
            Err(end) => end,
        }
    }

    /// Ends the agent's calls and its process. Returns the turn's true end, which is ours if we
    /// stopped it, whatever the agent made of that.
    pub(super) fn finish(self, reported: TurnEnd) -> TurnEnd {
        let end = self.turn.take_stop_reason().unwrap_or(reported);
        self.turn.cancel_calls();

        let grace = match end {
            TurnEnd::Completed => GRACE,
            _ => SHORT_GRACE,
        };
        self.agent.end(grace);
        end
    }

    /// Hears the agent until an answer comes on `pending`, or the turn ends.
    fn wait(
        &mut self,
        driver: &mut dyn Driver,
        pending: Receiver<Answer>,
        deadline: Instant,
    ) -> Result<Answer, TurnEnd> {
        let incoming = self.agent.incoming.clone();
        let stop_requests = self.turn.stop_requests();
        let mut wait = Wait {
            pending,
            answer: None,
            last_heard: Instant::now(),
        };

        loop {
            let next_check = self.turn.next_check(deadline, wait.last_heard);
            let time_left = next_check.saturating_duration_since(Instant::now());
            if time_left.is_zero() {
                let cause = "the agent is taking too long";
                return Err(TurnEnd::failed(FailureKind::Stall, cause));
            }

            select! {
                recv(incoming) -> message => self.on_message(driver, &mut wait, message)?,
                recv(wait.pending) -> answer => self.on_answer(&mut wait, answer),
                recv(stop_requests) -> end => self.on_stop_request(driver, end)?,
                default(time_left) => self.turn.check_silence(wait.last_heard)?,
            }

            if let Some(answer) = wait.answer {
                // What the agent said before its answer is heard before it.
                self.hear_queued(driver)?;
                return Ok(answer);
            }
        }
    }

    fn on_message(
        &mut self,
        driver: &mut dyn Driver,
        wait: &mut Wait,
        message: Result<Message, RecvError>,
    ) -> Result<(), TurnEnd> {
        // An agent may answer and exit at once. Then the answer counts, and not the exit.
        wait.answer = wait.pending.try_recv().ok();

        match message {
            Ok(message) => self.hear(driver, message)?,
            Err(RecvError) if wait.answer.is_some() => {}
            Err(RecvError) => {
                let cause = format!("the agent is gone: {}", self.agent.why_gone());
                return Err(TurnEnd::failed(FailureKind::Transport, cause));
            }
        }

        wait.last_heard = Instant::now();
        Ok(())
    }

    fn on_answer(&self, wait: &mut Wait, answer: Result<Answer, RecvError>) {
        if let Ok(answer) = answer {
            wait.answer = Some(answer);
            return;
        }

        // The agent is gone, but what it said last still counts, so the wait goes on until its
        // messages end. If it has only stopped reading, they would never end without the kill.
        wait.pending = never();
        self.agent.kill();
    }

    fn on_stop_request(
        &mut self,
        driver: &mut dyn Driver,
        end: Result<TurnEnd, RecvError>,
    ) -> Result<(), TurnEnd> {
        if self.turn.is_stopping() {
            return Ok(());
        }

        let end = end.unwrap_or(TurnEnd::Interrupted);
        self.turn.begin_to_stop(end.clone());

        // The agent is told first, so that it does not carry on when its calls fail.
        let cancellation = driver.cancel(&self.agent.peer);
        self.turn.cancel_calls();

        match cancellation {
            Cancellation::Requested => Ok(()),
            Cancellation::NothingToStop => Err(end),
        }
    }

    /// Hears only the messages that wait already, so that an agent cannot keep us here.
    fn hear_queued(&mut self, driver: &mut dyn Driver) -> Result<(), TurnEnd> {
        for _ in 0..self.agent.incoming.len() {
            if let Ok(message) = self.agent.incoming.try_recv() {
                self.hear(driver, message)?;
            }
        }
        Ok(())
    }

    fn hear(&mut self, driver: &mut dyn Driver, message: Message) -> Result<(), TurnEnd> {
        self.turn.count_message()?;
        driver.hear(&self.agent.peer, message, &mut self.turn.answer)
    }
}
