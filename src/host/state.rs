//! What a run's threads share under its one lock: the calls in flight, and whether it is ending.

use super::lane::Lane;
use super::rules::AskingRule;
use super::standing::{Fingerprint, Standing};
use crate::action::{Action, ActionKind, Decision};
use crate::call::Call;
use crate::error::Result;
use crate::journal::{AbortedBy, AnsweredBy};
use crate::outcome::{CallOutcome, RunEnd};
use crate::sys::fd::{Event, Watch};
use crate::usage::Usage;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

#[derive(Default)]
pub(super) struct RunState {
    pub(super) last_id: u64,
    /// The calls in flight, by id, and so oldest first.
    pub(super) open: BTreeMap<u64, OpenCall>,
    /// The model's operations so far.
    pub(super) counted: u64,
    /// How those that have ended did so.
    pub(super) totals: BTreeMap<CallOutcome, u64>,
    /// What agents have reported.
    pub(super) tokens: Usage,
    /// How the last agent ended, for the `stop` record to repeat.
    pub(super) last_result: Option<RunEnd>,
    /// What the `stop` record says, once the close has come so far.
    pub(super) run_end: Option<RunEnd>,
    pub(super) running_agents: usize,
    /// The turns that are queued or running.
    pub(super) open_turns: usize,
    pub(super) approvers: usize,
    pub(super) standing: Standing,
    /// New work is denied.
    pub(super) draining: bool,
    /// Why the run is over, once it is.
    pub(super) ended: Option<String>,
    /// Who aborted the run, until the journal has been told.
    pub(super) unrecorded_abort: Option<AbortedBy>,
    /// An abort is still telling the back end to kill what is left.
    pub(super) is_aborting: bool,
    pub(super) shutdown: Shutdown,
    /// Why a record is missing from the journal, if one is.
    pub(super) journal_fault: Option<String>,
}

#[derive(Default, PartialEq)]
pub(super) enum Shutdown {
    #[default]
    NotBegun,
    Begun,
    /// The last record is due, so the owner can add no other.
    Stopping,
    /// With the result that every caller gets.
    Done(Result<()>),
}

/// A call in flight, as threads other than its own see it.
pub(super) struct OpenCall {
    pub(super) action: Arc<Action>,
    pub(super) lane: Lane,
    pub(super) phase: Phase,
    pub(super) since: Instant,
    pub(super) is_inspection: bool,
    #[cfg(feature = "agents")]
    pub(super) turn: Option<u64>,
    /// The message of the abort or the shutdown that has stopped it.
    pub(super) aborted: Option<String>,
    /// Empty unless it is asked about.
    pub(super) question: Question,
    /// An approver's answer, until the call's thread takes it.
    pub(super) answer: Option<Answer>,
    pub(super) call: Arc<Call>,
    pub(super) wake: Arc<Wake>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// It waits for a worker.
    Queued,
    /// It waits for an approver.
    Asking,
    Running {
        since: Instant,
    },
}

#[derive(Default)]
pub(super) struct Question {
    pub(super) rules: Vec<AskingRule>,
    /// Without one, an approval cannot last.
    pub(super) fingerprint: Option<Fingerprint>,
}

pub(super) struct Answer {
    pub(super) decision: Decision,
    pub(super) by: AnsweredBy,
    pub(super) who: Option<String>,
    /// The call at which the owner allowed this action for the rest of the run.
    pub(super) always: Option<u64>,
}

impl RunState {
    /// Whether a call of the model's is in flight. Polls never stop, so a drain cannot wait for
    /// housekeeping. A question about the network may have outlived the command that raised it.
    pub(super) fn has_work(&self) -> bool {
        let is_work = |kind| !matches!(kind, ActionKind::Housekeeping | ActionKind::Network);
        self.open.values().any(|open| is_work(open.action.kind))
    }

    /// The call with this id, if it waits for an approver.
    pub(super) fn asking(&mut self, id: u64) -> Option<&mut OpenCall> {
        self.open
            .get_mut(&id)
            .filter(|open| open.phase == Phase::Asking)
    }

    pub(super) fn set_phase(&mut self, id: u64, phase: Phase) {
        // A worker may get here after the call was given up.
        if let Some(open) = self.open.get_mut(&id) {
            open.phase = phase;
        }
    }

    /// Why the call with this id must stop, if it must.
    pub(super) fn abort_message(&self, id: u64) -> Option<String> {
        self.open.get(&id)?.aborted.clone()
    }

    /// Cancels the calls that `is_meant` picks. Each keeps the first message that it gets.
    pub(super) fn abort_calls(&mut self, message: &str, is_meant: impl Fn(&OpenCall) -> bool) {
        for open in self.open.values_mut().filter(|open| is_meant(open)) {
            open.aborted.get_or_insert_with(|| message.into());
            open.call.cancel();
            open.wake.set();
        }
    }

    /// Makes every waiting call look at this state again.
    pub(super) fn wake_all(&self) {
        for open in self.open.values() {
            open.wake.set();
        }
    }

    /// Whether the call is waiting on a connection that is kept for short calls. Older calls have
    /// the first claim to the `room` that is not kept.
    pub(super) fn waits_beyond(&self, id: u64, room: usize) -> bool {
        let Some(open) = self.open.get(&id) else {
            return false;
        };
        let is_running = matches!(open.phase, Phase::Running { .. });
        if is_running || !open.may_take_long() {
            return false;
        }

        let older = self.open.range(..id).map(|(_, older)| older);
        older.filter(|older| older.may_take_long()).count() >= room
    }

    /// Takes a call off the list, and counts how it ended.
    pub(super) fn remove(&mut self, id: u64, outcome: CallOutcome) {
        let Some(open) = self.open.remove(&id) else {
            return;
        };
        if !open.action.counted {
            return;
        }

        if outcome == CallOutcome::Retry {
            // It will be counted again when it comes again.
            self.counted -= 1;
        } else {
            *self.totals.entry(outcome).or_default() += 1;
        }
    }
}

impl OpenCall {
    fn may_take_long(&self) -> bool {
        // No thread waits for a call that cannot be woken, so it holds no connection.
        // Nor does a question about the network, whose connection is the proxy's.
        let holds_connection = self.wake.works() && self.action.kind != ActionKind::Network;
        holds_connection && (self.lane != Lane::Short || self.phase == Phase::Asking)
    }
}

/// Wakes the thread that waits for a call.
///
/// It takes a descriptor. A call that could not get one is still listed, so that its denial is
/// journalled, and never waits.
pub(super) struct Wake(Option<Event>);

impl Wake {
    pub(super) fn new() -> Self {
        Self(Event::new().ok())
    }

    #[cfg(feature = "agents")]
    pub(super) fn never() -> Self {
        Self(None)
    }

    pub(super) fn works(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn watch(&self) -> Watch {
        Watch::read_if(self.0.as_ref())
    }

    pub(super) fn set(&self) {
        if let Some(event) = &self.0 {
            event.set();
        }
    }

    pub(super) fn clear(&self) {
        if let Some(event) = &self.0 {
            event.clear();
        }
    }
}
