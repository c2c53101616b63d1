//! How turns have ended: for those who hold a ticket, and for those who ask later by number.

use super::line::RawAnswer;
use crate::outcome::{FailureKind, Outcome, RunEnd};
use crate::usage::Usage;
use std::collections::VecDeque;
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
    /// The queue counts them when the turn ends.
    pub(crate) unread_steers: usize,
    /// The agent's own last word on the turn. Only a ticket from before the end has it.
    pub(crate) raw: Option<RawAnswer>,
}

impl TurnResult {
    pub(super) fn without_text(end: RunEnd) -> Self {
        Self {
            end,
            text: Some("".into()),
            usage: Usage::default(),
            unread_steers: 0,
            raw: None,
        }
    }
}

/// A claim to one turn's result, which it keeps however many turns follow.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub(crate) number: u64,
    /// Whether its prompt can be repeated, which gives the asker a whole result again.
    has_key: bool,
    pub(super) result: Arc<OnceLock<TurnResult>>,
}

impl Ticket {
    pub(super) fn new(number: u64, has_key: bool) -> Self {
        Self {
            number,
            has_key,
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
    /// In the order of their numbers, which is the order in which those with a text have ended.
    turns: VecDeque<Kept>,
    /// No turn below this number has a text that takes room.
    texts_from: u64,
    text_bytes: usize,
}

/// A result in 40 bytes and its text, since there are thousands.
struct Kept {
    number: u64,
    outcome: Outcome,
    kind: Option<FailureKind>,
    unread_steers: u8,
    text: Option<Arc<str>>,
    more: Option<Box<More>>,
}

/// What most turns can do without.
struct More {
    cause: Option<String>,
    usage: Usage,
}

impl Kept {
    fn of(ticket: &Ticket, result: &TurnResult) -> Self {
        let shortened = |cause: &str| cause.chars().take(MAX_CAUSE_CHARS).collect();
        let more = More {
            cause: result.end.cause.as_deref().map(shortened),
            usage: result.usage,
        };
        // Whoever asks by number is not shown the usage.
        let needs_more = ticket.has_key || more.cause.is_some();

        Self {
            number: ticket.number,
            outcome: result.end.outcome,
            kind: result.end.kind,
            unread_steers: result.unread_steers.try_into().unwrap_or(u8::MAX),
            text: result.text.clone(),
            more: needs_more.then(|| Box::new(more)),
        }
    }

    fn text_bytes(&self) -> usize {
        self.text.as_deref().map_or(0, str::len)
    }
}

impl DoneTurns {
    pub(super) fn add(&mut self, ticket: &Ticket, result: &TurnResult) {
        if self.turns.len() == MAX_TURNS
            && let Some(oldest) = self.turns.pop_front()
        {
            self.text_bytes -= oldest.text_bytes();
        }

        let kept = Kept::of(ticket, result);
        self.text_bytes += kept.text_bytes();
        self.turns.insert(self.place_of(kept.number), kept);

        self.drop_oldest_texts();
    }

    fn drop_oldest_texts(&mut self) {
        let first = self.place_of(self.texts_from);

        for kept in self.turns.range_mut(first..) {
            if self.text_bytes <= MAX_TEXT_BYTES {
                return;
            }
            self.text_bytes -= kept.text_bytes();
            self.texts_from = kept.number;
            kept.text = None;
        }
    }

    fn place_of(&self, number: u64) -> usize {
        self.turns.partition_point(|kept| kept.number < number)
    }

    pub(super) fn ticket(&self, number: u64) -> Option<Ticket> {
        let kept = self.turns.get(self.place_of(number));
        let kept = kept.filter(|kept| kept.number == number)?;
        let more = kept.more.as_deref();

        let end = RunEnd {
            kind: kept.kind,
            cause: more.and_then(|more| more.cause.clone()),
            ..RunEnd::new(kept.outcome)
        };
        let result = TurnResult {
            end,
            text: kept.text.clone(),
            usage: more.map(|more| more.usage).unwrap_or_default(),
            unread_steers: kept.unread_steers.into(),
            raw: None,
        };
        Some(Ticket {
            result: Arc::new(result.into()),
            ..Ticket::new(number, false)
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

        (1..=17).for_each(|number| done.add(&Ticket::new(number, false), &result));
        assert_eq!(has_text(&done, 1), Some(false));
        assert_eq!(has_text(&done, 2), Some(true));

        (18..=16_385).for_each(|number| done.add(&Ticket::new(number, false), &result));
        assert_eq!(has_text(&done, 1), None);
        assert_eq!(has_text(&done, 2), Some(false));
        assert_eq!(done.text_bytes, MAX_TEXT_BYTES);
        assert_eq!(size_of::<Kept>(), 40);
    }
}
