//! How little and how much an agent may say. Each turn starts afresh, and so does each pause.

use super::scope::TurnScope;
use super::turn_end::TurnEnd;
use crate::call::after;
use crate::outcome::FailureKind;
use std::time::{Duration, Instant};

/// An agent with a command open has more time than `stall`. The clock is read this often then.
const MIN_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_ANSWER_BYTES: usize = 16 << 20;
const MAX_MESSAGES: u64 = 1_000_000;

pub(super) struct Patience {
    /// How long the agent may be silent.
    stall: Duration,
    last_heard: Instant,
    messages_heard: u64,
}

impl Patience {
    pub(super) fn new(stall: Duration) -> Self {
        Self {
            stall,
            last_heard: Instant::now(),
            messages_heard: 0,
        }
    }

    pub(super) fn restart_clock(&mut self) {
        self.last_heard = Instant::now();
    }

    /// Counts a message of the agent's, and fails if the agent has said too much.
    pub(super) fn count_message(&mut self, answer_bytes: usize) -> Result<(), TurnEnd> {
        self.messages_heard += 1;

        let messages = self.messages_heard;
        if messages > MAX_MESSAGES || answer_bytes > MAX_ANSWER_BYTES {
            let cause = format!(
                "the agent floods us: {messages} messages, and an answer of {answer_bytes} bytes"
            );
            return Err(TurnEnd::failed(FailureKind::Protocol, cause));
        }
        Ok(())
    }

    /// When the silence must next be looked at.
    pub(super) fn next_check(&self, scope: &TurnScope) -> Instant {
        let time_left = self.stall.saturating_sub(self.silence(scope));
        after(time_left.max(MIN_CHECK_INTERVAL))
    }

    /// The time that the agent has spent waiting for us does not count.
    fn silence(&self, scope: &TurnScope) -> Duration {
        self.last_heard.elapsed().min(scope.activity.idle_time())
    }

    /// Fails if the agent has been silent for too long.
    pub(super) fn check_silence(&self, scope: &TurnScope) -> Result<(), TurnEnd> {
        // So that a very short `stall` does not depend on what else has woken us.
        if self.last_heard.elapsed() < MIN_CHECK_INTERVAL {
            return Ok(());
        }
        let silence = self.silence(scope);

        // It may be running a command that the gate has admitted, which gets a command's time.
        if silence >= self.stall.saturating_add(scope.time_for_open_command()) {
            let cause = format!("the agent has said nothing for {} s", silence.as_secs());
            return Err(TurnEnd::failed(FailureKind::Stall, cause));
        }
        Ok(())
    }
}
