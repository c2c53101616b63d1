//! One prompt: its text and its answer, its limits, and its cancellation.

use super::activity::Activity;
use super::turn_end::TurnEnd;
use crate::call::after;
use crate::error::Result;
use crate::host::Gate;
use crate::outcome::FailureKind;
use crate::sys;
use crate::sys::fd::{self, Watch};
use crate::usage::Usage;
use crossbeam_channel::{Receiver, Sender, bounded};
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long an agent has to wind up after it is asked to.
pub(super) const GRACE: Duration = Duration::from_secs(3);
/// An agent with a command open has more time than `stall`. The clock is read this often then.
const MIN_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_ANSWER_BYTES: usize = 16 << 20;
const MAX_MESSAGES: u64 = 1_000_000;

pub(crate) struct Turn {
    /// What the owner asks of the agent.
    pub(super) prompt: String,
    /// What the agent has answered so far.
    pub(super) answer: String,
    /// As the agent has reported them.
    pub(super) tokens: Usage,
    gate: Gate,

    /// How long the agent may be silent.
    stall: Duration,
    activity: Arc<Activity>,
    messages_heard: u64,

    /// The agent's calls watch this pipe, which carries nothing.
    hangup: Arc<PipeReader>,
    /// The pipe's other end. Dropping it cancels every call of the agent's.
    keeps_calls_alive: Option<PipeWriter>,

    stopper: Stopper,
    stop_requests: Receiver<TurnEnd>,
    stopping: Option<Stopping>,
}

/// Lets another thread end a turn.
#[derive(Clone)]
pub(super) struct Stopper(Sender<TurnEnd>);

/// We have decided to end the turn, and wait for the agent to wind up.
struct Stopping {
    end: TurnEnd,
    deadline: Instant,
}

impl Stopper {
    pub(super) fn stop(&self, end: TurnEnd) {
        // If there is no room, an earlier request waits, and only the first counts.
        let _ = self.0.try_send(end);
    }
}

impl Turn {
    /// The turn is stopped when the run ends, or when `interrupt` becomes readable.
    pub(crate) fn new(
        gate: &Gate,
        prompt: String,
        stall: Duration,
        interrupt: OwnedFd,
    ) -> Result<Self> {
        let (hangup, keeps_calls_alive) = io::pipe()?;
        let (sender, stop_requests) = bounded(1);
        let stopper = Stopper(sender);
        let hangup = Arc::new(hangup);
        watch_for_stop(gate.clone(), interrupt, hangup.clone(), stopper.clone())?;

        Ok(Self {
            prompt,
            answer: String::new(),
            tokens: Usage::default(),
            gate: gate.clone(),
            stall,
            activity: Arc::new(Activity::new()),
            messages_heard: 0,
            hangup,
            keeps_calls_alive: Some(keeps_calls_alive),
            stopper,
            stop_requests,
            stopping: None,
        })
    }

    pub(crate) fn tokens(&self) -> Usage {
        self.tokens
    }

    pub(crate) fn into_answer(self) -> String {
        self.answer
    }
}

/// Limits.
impl Turn {
    /// Counts a message of the agent's, and ends the turn if the agent has said too much.
    pub(super) fn count_message(&mut self) -> Result<(), TurnEnd> {
        self.messages_heard += 1;

        let messages = self.messages_heard;
        let bytes = self.answer.len();
        if messages > MAX_MESSAGES || bytes > MAX_ANSWER_BYTES {
            let cause =
                format!("the agent floods us: {messages} messages, and an answer of {bytes} bytes");
            return Err(TurnEnd::failed(FailureKind::Protocol, cause));
        }
        Ok(())
    }

    pub(super) fn activity(&self) -> Arc<Activity> {
        self.activity.clone()
    }

    /// When a wait with this deadline must next look at the clock.
    pub(super) fn next_check(&self, deadline: Instant, last_heard: Instant) -> Instant {
        if let Some(stopping) = &self.stopping {
            return stopping.deadline;
        }

        let time_left = self.stall.saturating_sub(self.silence(last_heard));
        deadline.min(after(time_left.max(MIN_CHECK_INTERVAL)))
    }

    /// The time that the agent has spent waiting for us does not count.
    fn silence(&self, last_heard: Instant) -> Duration {
        last_heard.elapsed().min(self.activity.idle_time())
    }

    /// Ends the turn if the agent has been silent for too long.
    pub(super) fn check_silence(&self, last_heard: Instant) -> Result<(), TurnEnd> {
        let silence = self.silence(last_heard);
        let mut allowed = self.stall;

        // It may be running a command that the gate has admitted, which gets a command's time.
        if self.gate.status().running() > 0 {
            allowed = allowed.saturating_add(self.gate.limits().command);
        }

        if silence >= allowed {
            let cause = format!("the agent has said nothing for {} s", silence.as_secs());
            return Err(TurnEnd::failed(FailureKind::Stall, cause));
        }
        Ok(())
    }
}

/// Cancellation.
impl Turn {
    /// A pipe that closes when the turn is over, or is being stopped.
    pub(super) fn hangup(&self) -> Arc<PipeReader> {
        self.hangup.clone()
    }

    pub(super) fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    pub(super) fn stop_requests(&self) -> Receiver<TurnEnd> {
        self.stop_requests.clone()
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.stopping.is_some()
    }

    /// Settles that the turn ends like this, and starts the agent's time to wind up.
    pub(super) fn begin_to_stop(&mut self, end: TurnEnd) {
        self.stopping = Some(Stopping {
            end,
            deadline: after(GRACE),
        });
    }

    pub(super) fn cancel_calls(&mut self) {
        self.keeps_calls_alive = None;
    }

    /// Our own reason to end the turn, if there is one, even if the agent has not been told of it.
    pub(super) fn take_stop_reason(&mut self) -> Option<TurnEnd> {
        if let Some(stopping) = self.stopping.take() {
            return Some(stopping.end);
        }
        if let Some(message) = self.gate.end_message() {
            return Some(TurnEnd::Cancelled(message));
        }
        self.stop_requests.try_recv().ok()
    }
}

/// A turn waits on channels, so a thread watches the run's end and `interrupt` for it.
fn watch_for_stop(
    gate: Gate,
    interrupt: OwnedFd,
    turn_hangup: Arc<PipeReader>,
    stopper: Stopper,
) -> io::Result<()> {
    sys::thread("stop", move || {
        // A turn that could not be stopped later must not go on, so an error stops it too.
        let mut watches = [
            Watch::read(gate.ended()),
            Watch::read(&interrupt),
            Watch::read(&*turn_hangup),
        ];
        let _ = fd::poll(&mut watches, None);

        // The host may run many turns, so this thread must end with its own.
        let [_, _, turn_is_over] = &watches;
        if turn_is_over.ready() {
            return;
        }

        match gate.end_message() {
            Some(message) => stopper.stop(TurnEnd::Cancelled(message)),
            None => stopper.stop(TurnEnd::Interrupted),
        }
    })?;
    Ok(())
}
