//! A call as a front end brings it to the gate.

use super::lane::Lane;
use crate::action::Action;
use crate::call::Forkable;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

pub(crate) struct CallRequest<'a> {
    /// What the rules, the owner and the journal see.
    pub(crate) action: Action,
    pub(crate) lane: Lane,
    /// It covers the waits for an approval and a worker too.
    pub(crate) timeout: Duration,
    /// When its clock started.
    pub(crate) since: Instant,
    /// A socket or pipe whose closing cancels the call.
    pub(crate) hangup: Option<BorrowedFd<'a>>,
    /// The size of the request, for the journal.
    pub(crate) bytes_in: usize,
    /// The agent's program does this of its own accord. It meets the rules, and if they allow it,
    /// the journal has it as housekeeping.
    pub(crate) routine: bool,
    /// The owner looks at the agent's work. No rule, budget or earlier abort stands in its way.
    pub(crate) is_inspection: bool,
    /// Why the front end cannot have it run. The gate records it, and denies it for this reason.
    pub(crate) refusal: Option<&'static str>,
    pub(crate) forkable: Option<Forkable>,
    /// The turn of a conversation that it is part of.
    pub(crate) turn: Option<u64>,
}

impl CallRequest<'_> {
    pub(crate) fn new(action: Action, lane: Lane, timeout: Duration) -> Self {
        Self {
            bytes_in: action.target.len(),
            action,
            lane,
            timeout,
            since: Instant::now(),
            hangup: None,
            routine: false,
            is_inspection: false,
            refusal: None,
            forkable: None,
            turn: None,
        }
    }

    /// Marks it as [routine](Self::routine). That is not the model's doing, so the budget does not
    /// count it.
    pub(crate) fn into_routine(mut self) -> Self {
        self.routine = true;
        self.action.counted = false;
        self
    }

    /// Marks it as an [inspection](Self::is_inspection).
    pub(super) fn into_inspection(mut self) -> Self {
        self.is_inspection = true;
        self.action.counted = false;
        self
    }
}
