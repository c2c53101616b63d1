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
    /// The start of the answer that the journal has got past, as it was then.
    recorded: String,
    /// How much the journal has that is no longer in `recorded`.
    withdrawn_bytes: usize,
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
            recorded: String::new(),
            withdrawn_bytes: 0,
            looked_at: 0,
            next_text_at: Instant::now(),
        }
    }

    /// The answer's size, with the recorded text that the agent has taken back.
    pub(super) fn bytes_said(&self) -> usize {
        self.answer.len() + self.withdrawn_bytes
    }

    /// When new text is due for the journal, if there is any.
    pub(super) fn text_is_due_at(&self) -> Option<Instant> {
        (self.answer.len() != self.looked_at).then_some(self.next_text_at)
    }

    /// Records the new text, but for an end of it that may be the start of a secret.
    pub(super) fn record_text(&mut self, queue: &TurnQueue) {
        self.follow_replacement(queue);
        let length = queue.safe_length(self.unrecorded());
        self.record(queue, length);
    }

    pub(super) fn record_last_text(&mut self, queue: &TurnQueue) {
        self.follow_replacement(queue);
        self.record(queue, self.unrecorded().len());
    }

    /// Codex may replace a message's pieces with a whole that differs from them. The records then
    /// go on at the same place in the new text, or before it if that may be inside a secret.
    fn follow_replacement(&mut self, queue: &TurnQueue) {
        if self.answer.starts_with(&self.recorded) {
            return;
        }

        let mut ends = (0..=self.recorded.len().min(self.answer.len())).rev();
        let passed = ends.find_map(|end| self.answer.get(..end));
        let passed = passed.unwrap_or_default();
        let passed = &passed[..queue.safe_length(passed)];

        self.withdrawn_bytes += self.recorded.len() - passed.len();
        self.recorded = passed.to_owned();
    }

    fn record(&mut self, queue: &TurnQueue, length: usize) {
        let text = &self.answer[self.recorded.len()..][..length];
        if !text.is_empty() {
            queue.add_text(self.number, text);
        }

        self.recorded.push_str(text);
        self.looked_at = self.answer.len();
        self.next_text_at = after(TEXT_INTERVAL);
    }

    fn unrecorded(&self) -> &str {
        &self.answer[self.recorded.len()..]
    }
}
