//! Talks to an agent: sends requests, hears all that it says meanwhile, and stops a turn when it
//! must.

use super::patience::Patience;
use super::process::AgentProcess;
use super::scope::TurnScope;
use super::turn::{RunningTurn, TurnFacts};
use super::turn_end::TurnEnd;
use super::wiring::Wiring;
use crate::call::after;
use crate::error::Error;
use crate::host::{AgentLine, RawAnswer, TurnRequest};
use crate::outcome::FailureKind;
use crate::process::REPLY_TIMEOUT;
use crate::protocol::RpcError;
use crate::protocol::peer::{Answer, Message, Peer};
use crate::sys;
use crossbeam_channel::{Receiver, RecvError, Sender, bounded, never, select};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long an agent has to answer `initialize`, and other requests that take no work.
pub(super) const SHORT_REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// How long it has to open a conversation, for which it may load a long history.
pub(super) const OPENING_TIMEOUT: Duration = Duration::from_secs(1200);
/// How long an agent has to wind up after it is asked to.
pub(super) const GRACE: Duration = Duration::from_secs(3);

/// One protocol's side of a conversation. An `Err` ends the agent.
pub(super) trait Driver {
    /// Greets the agent, and opens the conversation.
    fn open(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd>;

    /// Sends the prompt, and returns how the agent says that the turn has ended.
    fn run_turn(
        &mut self,
        exchange: &mut Exchange,
        request: TurnRequest,
    ) -> Result<TurnEnd, TurnEnd>;

    /// Takes a request or a notification, and adds what the agent says to the turn's `answer`.
    fn hear(
        &mut self,
        peer: &Arc<Peer>,
        message: Message,
        answer: &mut String,
    ) -> Result<(), TurnEnd>;

    /// Adds to the running turn. The queue takes no steer for an agent that cannot.
    fn steer(&mut self, _peer: &Peer, _text: String) {}

    /// Asks the agent to stop the running turn.
    fn cancel(&mut self, peer: &Peer);

    /// Forgets the turn, however it has ended.
    fn end_turn(&mut self) -> TurnFacts;
}

pub(super) struct Exchange {
    agent: AgentProcess,
    pub(super) wiring: Wiring,
    patience: Patience,
    /// Each is dropped once we have heard all that the agent has said so far.
    marks: Receiver<Sender<()>>,
    turn: Option<RunningTurn>,
    stopping: Option<Stopping>,
    /// Why the whole conversation is to end, once we have acted on that.
    last_word: Option<TurnEnd>,
}

/// We have decided to end the turn, and wait for the agent to wind up.
struct Stopping {
    end: TurnEnd,
    deadline: Instant,
}

/// The state of one wait for the answer to a request.
struct Wait {
    pending: Receiver<Answer>,
    answer: Option<Answer>,
    deadline: Instant,
    /// A step returns by this time, even if nothing has happened.
    wake_at: Instant,
}

impl Wait {
    fn new(pending: Receiver<Answer>, timeout: Duration) -> Self {
        Self {
            pending,
            answer: None,
            deadline: after(timeout),
            wake_at: after(timeout),
        }
    }
}

/// The end of an agent that has refused a request that we cannot do without.
pub(super) fn refused(method: &str, error: &RpcError) -> TurnEnd {
    let cause = format!("the agent refused {method}: {error}");
    TurnEnd::failed(FailureKind::Protocol, cause)
}

pub(super) fn raw(answer: Answer) -> RawAnswer {
    answer.map_err(|error| json!(error))
}

/// Lets other threads ask the agent. Returns the channel of their [marks](Exchange::marks).
fn connect_line(line: &AgentLine, peer: Arc<Peer>) -> Receiver<Sender<()>> {
    let (set_mark, marks) = bounded(0);
    line.connect(Arc::new(move |method, params, timeout| {
        let pending = peer.request(method, params, after(REPLY_TIMEOUT));
        let deadline = after(timeout);
        let answer = pending.answer.recv_deadline(deadline).ok()?;

        // What the agent said before its answer is heard before it.
        let (mark, is_passed) = bounded(0);
        if set_mark.send_deadline(mark, deadline).is_ok() {
            let _ = is_passed.recv_deadline(deadline);
        }
        Some(raw(answer))
    }));
    marks
}

/// For drivers.
impl Exchange {
    pub(super) fn peer(&self) -> &Peer {
        &self.agent.peer
    }

    /// Sends a request, and hears the agent until it answers.
    pub(super) fn request(
        &mut self,
        driver: &mut dyn Driver,
        method: &str,
        params: Value,
        timeout: Duration,
    ) -> Result<Answer, TurnEnd> {
        let pending = self.peer().request(method, params, after(REPLY_TIMEOUT));
        let mut wait = Wait::new(pending.answer.clone(), timeout);
        self.patience.restart_clock();

        let answer = loop {
            self.step(driver, &mut wait)
                .map_err(|end| end.awaiting(method))?;
            if let Some(answer) = wait.answer.take() {
                break answer;
            }
        };

        // What the agent said before its answer is heard before it.
        self.hear_queued(driver)?;

        if let (None, Ok(result)) = (&self.turn, &answer) {
            self.wiring.queue.line.note_opening(method, result.clone());
        }
        Ok(answer)
    }

    /// Sends a request that we cannot do without. A refusal ends the agent.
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

    /// Whether the turn is being stopped. A stop that has yet to be acted on counts too.
    pub(super) fn is_stopping(&mut self, driver: &mut dyn Driver) -> Result<bool, TurnEnd> {
        if let Ok(end) = self.wiring.stops.requests.try_recv() {
            self.on_stop_request(driver, Ok(end))?;
        }
        self.on_queue_change(driver);
        self.check_clocks(driver, after(Duration::MAX))?;
        Ok(self.stopping.is_some())
    }

    /// Waits for the next thing to happen, for a protocol that ends a turn with a notification.
    pub(super) fn hear_more(&mut self, driver: &mut dyn Driver) -> Result<(), TurnEnd> {
        self.step(driver, &mut Wait::new(never(), Duration::MAX))
    }

    /// Like [`Self::hear_more`], but returns by `wake_at`.
    pub(super) fn hear_until(
        &mut self,
        driver: &mut dyn Driver,
        wake_at: Instant,
    ) -> Result<(), TurnEnd> {
        let mut wait = Wait {
            wake_at,
            ..Wait::new(never(), Duration::MAX)
        };
        self.step(driver, &mut wait)
    }

    /// Does work that may wait for the owner on another thread, so that the turn can be stopped.
    pub(super) fn meanwhile(
        &mut self,
        driver: &mut dyn Driver,
        work: impl FnOnce(&TurnScope) -> Answer + Send + 'static,
    ) -> Result<Answer, TurnEnd> {
        let scope = self.scope();
        let (sender, pending) = bounded(1);
        sys::thread("prompt", move || drop(sender.send(work(&scope)))).map_err(Error::from)?;

        let mut wait = Wait::new(pending, Duration::MAX);
        loop {
            self.step(driver, &mut wait)?;
            if let Some(answer) = wait.answer.take() {
                return Ok(answer);
            }
        }
    }
}

/// The course of a conversation.
impl Exchange {
    pub(super) fn new(agent: AgentProcess, wiring: Wiring) -> Self {
        let marks = connect_line(&wiring.queue.line, agent.peer.clone());
        Self {
            agent,
            patience: Patience::new(wiring.settings.stall),
            wiring,
            marks,
            turn: None,
            stopping: None,
            last_word: None,
        }
    }

    /// Deals with what has happened already, so that the next turn is not blamed for it.
    pub(super) fn catch_up(&mut self, driver: &mut dyn Driver) -> Result<(), TurnEnd> {
        self.check_goes_on()?;
        self.hear_queued(driver)?;

        match self.agent.peer.ended() {
            Some(_) => Err(self.gone()),
            None => Ok(()),
        }
    }

    /// Waits between turns for the next thing to happen. An agent may be silent there.
    pub(super) fn pause(
        &mut self,
        driver: &mut dyn Driver,
        idle_until: Instant,
    ) -> Result<(), TurnEnd> {
        self.scope().cancel_calls();

        let time_left = idle_until.saturating_duration_since(Instant::now());
        if time_left.is_zero() {
            self.wiring.queue.close_as_idle();
            return Ok(());
        }

        let changes = self.wiring.queue.changes();
        select! {
            recv(self.agent.incoming) -> message => match message {
                Ok(message) => self.hear(driver, message),
                Err(RecvError) => Err(self.gone()),
            },
            recv(self.wiring.stops.requests) -> end => self.on_stop_request(driver, end),
            recv(self.marks) -> _mark => self.hear_queued(driver),
            recv(changes) -> _ => Ok(()),
            default(time_left) => Ok(()),
        }
    }

    pub(super) fn begin_turn(
        &mut self,
        number: u64,
        time_limit: Option<Duration>,
    ) -> Result<(), TurnEnd> {
        self.turn = Some(RunningTurn::new(number, time_limit));
        self.patience = Patience::new(self.wiring.settings.stall);
        self.wiring
            .gateway
            .begin_turn(number)
            .map_err(Error::from)?;

        // A `begin` that could not be recorded has aborted the run.
        self.check_goes_on()
    }

    /// Cancels the turn's calls. Returns its true end, which is ours if we stopped it, whatever the
    /// agent made of that.
    pub(super) fn settle_turn(&mut self, reported: TurnEnd) -> Result<TurnEnd, TurnEnd> {
        self.check_goes_on()?;

        let scope = self.scope();
        scope.cancel_calls();
        let Some(stopping) = self.stopping.take() else {
            return Ok(reported);
        };

        // So whoever hears that a turn was stopped finds its commands dead.
        scope.wait_for_rest(REPLY_TIMEOUT);
        Ok(stopping.end)
    }

    pub(super) fn take_turn(&mut self) -> Option<RunningTurn> {
        self.patience = Patience::new(self.wiring.settings.stall);
        self.scope().leftovers.let_live();
        self.turn.take()
    }

    /// Our own reason to end the conversation, if there is one, or else what has been `noticed`.
    /// An abort, for one, is first noticed as the agent's death.
    pub(super) fn true_end(&mut self, noticed: TurnEnd) -> TurnEnd {
        self.check_goes_on().err().unwrap_or(noticed)
    }

    /// Ends the agent's calls and its process.
    pub(super) fn end_agent(&mut self, grace: Duration) {
        // Nothing more will be heard, so nobody must wait for that.
        self.marks = never();

        let scope = self.scope();
        scope.cancel_calls();
        self.agent.end(grace);

        if self.turn.is_some() {
            scope.end_commands();
            scope.wait_for_rest(GRACE);
        }
    }

    fn check_goes_on(&mut self) -> Result<(), TurnEnd> {
        if self.last_word.is_none() {
            self.last_word = self.wiring.stops.take_pending();
        }
        self.last_word.clone().map_or(Ok(()), Err)
    }

    fn scope(&self) -> Arc<TurnScope> {
        self.wiring.gateway.scope()
    }

    fn gone(&self) -> TurnEnd {
        let cause = format!("the agent is gone: {}", self.agent.why_gone());
        TurnEnd::failed(FailureKind::Transport, cause)
    }
}

/// Waiting for an agent that owes us something.
impl Exchange {
    /// Waits for one thing to happen, and deals with it.
    fn step(&mut self, driver: &mut dyn Driver, wait: &mut Wait) -> Result<(), TurnEnd> {
        let next_check = self.check_clocks(driver, wait.deadline)?.min(wait.wake_at);
        let time_left = next_check.saturating_duration_since(Instant::now());
        let changes = self.wiring.queue.changes();

        select! {
            recv(self.agent.incoming) -> message => self.on_message(driver, wait, message)?,
            recv(wait.pending) -> answer => self.on_answer(wait, answer),
            recv(self.wiring.stops.requests) -> end => self.on_stop_request(driver, end)?,
            // Clients can wake us so often that the time is never up, and must not hide a stall.
            recv(self.marks) -> _mark => {
                self.hear_queued(driver)?;
                self.check_silence()?;
            },
            recv(changes) -> _ => {
                self.on_queue_change(driver);
                self.check_silence()?;
            },
            default(time_left) => self.check_silence()?,
        }
        Ok(())
    }

    /// A stop has a clock of its own, and an agent whose message waits for us is not silent.
    fn check_silence(&self) -> Result<(), TurnEnd> {
        if self.stopping.is_some() || !self.agent.incoming.is_empty() {
            return Ok(());
        }
        self.patience.check_silence(&self.scope())
    }

    /// Does what is due, and returns when to look again.
    fn check_clocks(
        &mut self,
        driver: &mut dyn Driver,
        deadline: Instant,
    ) -> Result<Instant, TurnEnd> {
        let now = Instant::now();

        if let Some(turn) = self.turn.as_ref().filter(|turn| turn.deadline <= now) {
            let cause = format!("the turn's {} s are up", turn.time_limit.as_secs_f64());
            self.stop_turn(driver, TurnEnd::failed(FailureKind::Deadline, cause));
        }

        if let Some(stopping) = &self.stopping {
            if stopping.deadline <= now {
                let cause = format!("the agent has ignored a stop for {} s", GRACE.as_secs());
                return Err(TurnEnd::failed(FailureKind::Stall, cause));
            }
            return Ok(stopping.deadline);
        }
        if deadline <= now {
            return Err(TurnEnd::failed(
                FailureKind::Stall,
                "the agent is taking too long",
            ));
        }

        let next_check = deadline.min(self.patience.next_check(&self.scope()));
        let Some(turn) = &mut self.turn else {
            return Ok(next_check);
        };
        if turn.text_is_due_at().is_some_and(|due| due <= now) {
            turn.record_text(&self.wiring.queue);
        }
        Ok(next_check
            .min(turn.text_is_due_at().unwrap_or(next_check))
            .min(turn.deadline))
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
            Ok(message) => self.hear(driver, message),
            Err(RecvError) if wait.answer.is_some() => Ok(()),
            Err(RecvError) => Err(self.gone()),
        }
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
        let end = end.unwrap_or(TurnEnd::Interrupted);
        let end = self.last_word.get_or_insert(end).clone();
        if self.turn.is_none() {
            return Err(end);
        }

        self.stop_turn(driver, end);
        Ok(())
    }

    fn on_queue_change(&mut self, driver: &mut dyn Driver) {
        let wishes = self.wiring.queue.take_wishes();

        for text in wishes.steers {
            driver.steer(&self.agent.peer, text);
        }
        if wishes.stop {
            self.stop_turn(driver, TurnEnd::Interrupted);
        }
    }

    /// Settles that the turn ends like this, unless an earlier stop has.
    fn stop_turn(&mut self, driver: &mut dyn Driver, end: TurnEnd) {
        if self.stopping.is_some() {
            return;
        }
        self.stopping = Some(Stopping {
            end,
            deadline: after(GRACE),
        });
        self.wiring.queue.set_stopping();

        // The agent is told first, so that it does not carry on when its calls fail.
        driver.cancel(&self.agent.peer);
        let scope = self.scope();
        scope.cancel_calls();
        scope.end_commands();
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
        let bytes_said = self.turn.as_ref().map_or(0, RunningTurn::bytes_said);
        self.patience.count_message(bytes_said)?;

        // What is said outside a turn is no part of any answer.
        let mut unwanted = String::new();
        let answer = self
            .turn
            .as_mut()
            .map_or(&mut unwanted, |turn| &mut turn.answer);

        if message.id.is_none() {
            self.wiring
                .queue
                .line
                .tell(&message.method, &message.params);
        }
        driver.hear(&self.agent.peer, message, answer)?;
        self.patience.restart_clock();
        Ok(())
    }
}
