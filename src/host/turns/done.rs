//! How turns have ended: for those who hold a ticket, and for those who ask later by number.

use super::line::RawAnswer;
use crate::outcome::{FailureKind, Outcome, RunEnd};
use crate::usage::Usage;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};

const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_TURNS: usize = 16_384;
const MAX_CAUSE_CHARS: usize = 2500;

#[derive(Clone)]
pub(crate) struct TurnResult {
    pub(crate) end: RunEnd,
    /// `None` once it is no longer kept.
    pub(crate) text: Option<Arc<str>>,
    pub(crate) usage: Usage,
    /// The agent's own last word on the turn. Only a ticket from before the end has it.
    pub(crate) raw: Option<RawAnswer>,
}

impl TurnResult {
    pub(super) fn without_text(end: RunEnd) -> Self {
        Self {
            end,
            text: Some("".into()),
            usage: Usage::default(),
            raw: None,
        }
    }
}

/// A claim to one turn's result, which it keeps however many turns follow.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub(crate) number: u64,
    pub(super) result: Arc<OnceLock<TurnResult>>,
}

impl Ticket {
    pub(super) fn new(number: u64) -> Self {
        Self {
            number,
            result: Arc::default(),
        }
    }

    /// `None` until the turn is done.
    pub(crate) fn result(&self) -> Option<&TurnResult> {
        self.result.get()
    }
}

/// The latest turns that are done.
#[derive(Default)]
pub(super) struct DoneTurns {
    by_number: BTreeMap<u64, Box<Kept>>,
    /// The number and size of each text that is kept, oldest first.
    texts: VecDeque<(u64, usize)>,
    text_bytes: usize,
}

/// A result in as little memory as will do, since there are thousands.
struct Kept {
    outcome: Outcome,
    kind: Option<FailureKind>,
    cause: Option<String>,
    text: Option<Arc<str>>,
    usage: Usage,
}

impl DoneTurns {
    pub(super) fn add(&mut self, number: u64, result: &TurnResult) {
        let shortened = |cause: &str| cause.chars().take(MAX_CAUSE_CHARS).collect();
        let kept = Kept {
            outcome: result.end.outcome,
            kind: result.end.kind,
            cause: result.end.cause.as_deref().map(shortened),
            text: result.text.clone(),
            usage: result.usage,
        };

        let bytes = kept.text.as_deref().map_or(0, str::len);
        self.by_number.insert(number, Box::new(kept));
        self.texts.push_back((number, bytes));
        self.text_bytes += bytes;

        while self.text_bytes > MAX_TEXT_BYTES || self.texts.len() > MAX_TURNS {
            self.drop_oldest_text();
        }
        if self.by_number.len() > MAX_TURNS {
            self.by_number.pop_first();
        }
    }

    fn drop_oldest_text(&mut self) {
        let (number, bytes) = self.texts.pop_front().unwrap_or_default();
        self.text_bytes -= bytes;
        if let Some(result) = self.by_number.get_mut(&number) {
            result.text = None;
        }
    }

    pub(super) fn ticket(&self, number: u64) -> Option<Ticket> {
        let kept = self.by_number.get(&number)?;
        let end = RunEnd {
            kind: kept.kind,
            cause: kept.cause.clone(),
            ..RunEnd::new(kept.outcome)
        };
        let result = TurnResult {
            end,
            text: kept.text.clone(),
            usage: kept.usage,
            raw: None,
        };
        Some(Ticket {
            number,
            result: Arc::new(result.into()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_texts_go_first_and_old_outcomes_much_later() {
        let mut result = TurnResult::without_text(RunEnd::new(Outcome::Completed));
        result.text = Some("x".repeat(1 << 20).into());
        let mut done = DoneTurns::default();
        let has_text =
            |done: &DoneTurns, number| Some(done.ticket(number)?.result()?.text.is_some());

        (1..=17).for_each(|number| done.add(number, &result));
        assert_eq!(has_text(&done, 1), Some(false));
        assert_eq!(has_text(&done, 2), Some(true));

        (18..=16_385).for_each(|number| done.add(number, &result));
        assert_eq!(has_text(&done, 1), None);
        assert_eq!(has_text(&done, 2), Some(false));
    }
}
