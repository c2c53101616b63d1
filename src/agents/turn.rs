//! The turn that is running: its answer so far, and its deadline.

use crate::call::after;
use crate::host::{RawAnswer, TurnQueue};
use crate::usage::Usage;
use std::time::{Duration, Instant};

/// Three records fit in a second, which leaves a fourth for the rest of the text at the turn's end.
const TEXT_INTERVAL: Duration = Duration::from_millis(334);

pub(super) struct RunningTurn {
    number: u64,
    /// What the agent has answered so far.
    pub(super) answer: String,
    pub(super) time_limit: Duration,
    pub(super) deadline: Instant,
    /// How much of the answer the journal has.
    recorded: usize,
    /// How long the answer was when it was last looked at for the journal.
    looked_at: usize,
    next_text_at: Instant,
}

/// What a driver knows of a turn once it is over.
pub(super) struct TurnFacts {
    pub(super) tokens: Usage,
    pub(super) raw: Option<RawAnswer>,
    /// Where in the text the answer of a completed turn begins. What is before was commentary.
    pub(super) answer_start: usize,
}

impl RunningTurn {
    pub(super) fn new(number: u64, time_limit: Option<Duration>) -> Self {
        let time_limit = time_limit.unwrap_or(Duration::MAX);
        Self {
            number,
            answer: String::new(),
            time_limit,
            deadline: after(time_limit),
            recorded: 0,
            looked_at: 0,
            next_text_at: Instant::now(),
        }
    }

    /// When new text is due for the journal, if there is any.
    pub(super) fn text_is_due_at(&self) -> Option<Instant> {
        (self.answer.len() != self.looked_at).then_some(self.next_text_at)
    }

    /// Records the new text, but for an end of it that may be the start of a secret.
    pub(super) fn record_text(&mut self, queue: &TurnQueue) {
        let length = queue.safe_length(self.unrecorded());
        self.record(queue, length);
    }

    pub(super) fn record_last_text(&mut self, queue: &TurnQueue) {
        self.record(queue, self.unrecorded().len());
    }

    fn record(&mut self, queue: &TurnQueue, length: usize) {
        let unrecorded = self.unrecorded();
        if length > 0 {
            queue.add_text(self.number, &unrecorded[..length]);
        }

        self.recorded = self.answer.len() - unrecorded.len() + length;
        self.looked_at = self.answer.len();
        self.next_text_at = after(TEXT_INTERVAL);
    }

    fn unrecorded(&self) -> &str {
        // Codex may replace a message's pieces with a whole that differs from them.
        let mut starts = self.recorded..self.answer.len();
        starts
            .find_map(|start| self.answer.get(start..))
            .unwrap_or_default()
    }
}
