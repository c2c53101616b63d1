//! The queue itself: its locks, its waits, and the one place where a turn becomes done.

use super::done::{Ticket, TurnResult};
use super::line::AgentLine;
use super::state::QueueState;
use crate::call::after;
use crate::error::{Code, Error, Result};
use crate::host::run::Run;
use crate::journal::{DoneRecord, NewRecord};
use crate::sys::lock;
use crossbeam_channel::{Receiver, Sender, bounded};
use serde_json::{Value, json};
use std::num::NonZero;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub(crate) struct TurnQueue {
    pub(crate) line: AgentLine,
    pub(super) run: Arc<Run>,
    pub(super) is_codex: bool,
    /// Held from deciding on a change until the journal and the state have it, so that both have
    /// one order. `state` is never held meanwhile, so no reader waits for the disk.
    changing: Mutex<()>,
    state: Mutex<QueueState>,
    changed: Condvar,
    /// Tells the thread that owns the agent to look at the state.
    pub(super) wake: Sender<()>,
    pub(super) woken: Receiver<()>,
}

/// Proof that no other change is under way.
pub(super) type Changing<'a> = MutexGuard<'a, ()>;

impl TurnQueue {
    pub(in crate::host) fn new(run: Arc<Run>, is_codex: bool) -> Self {
        let (wake, woken) = bounded(1);
        Self {
            line: AgentLine::default(),
            run,
            is_codex,
            changing: Mutex::default(),
            state: Mutex::default(),
            changed: Condvar::new(),
            wake,
            woken,
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, QueueState> {
        lock(&self.state)
    }

    pub(super) fn begin_change(&self) -> Changing<'_> {
        lock(&self.changing)
    }

    pub(super) fn announce_change(&self) {
        self.changed.notify_all();
        // If there is no room, the owner has yet to look anyway.
        let _ = self.wake.try_send(());
    }

    /// Ends a turn that is queued or running. Whoever waits for it finds it in the journal.
    pub(super) fn settle(&self, _: &Changing, ticket: &Ticket, result: TurnResult) {
        let text = result.text.as_deref().unwrap_or_default();
        let record = DoneRecord {
            turn: ticket.number,
            outcome: result.end.outcome,
            kind: result.end.kind,
            cause: result.end.cause.as_deref(),
            unread_steers: NonZero::new(result.unread_steers),
            bytes_out: text.len(),
            output: Some(text),
        };
        // The disk has room set aside for the record, and not for its output.
        if !self.run.record(&NewRecord::Done(record)) {
            self.run.record(&NewRecord::Done(DoneRecord {
                output: None,
                ..record
            }));
        }
        self.run.state().open_turns -= 1;

        let mut state = self.state();
        state
            .waiting
            .retain(|turn| turn.ticket.number != ticket.number);
        state
            .running
            .take_if(|turn| turn.ticket.number == ticket.number);
        state.done.add(ticket, &result);
        let _ = ticket.result.set(result);
        drop(state);
        self.announce_change();
    }

    fn wait_until(&self, most: Duration, mut is_done: impl FnMut(&QueueState) -> bool) {
        let most = after(most).saturating_duration_since(Instant::now());
        drop(
            self.changed
                .wait_timeout_while(self.state(), most, |state| !is_done(state)),
        );
    }

    /// The agent's name for the conversation, once it has opened it.
    pub(crate) fn id(&self) -> Option<String> {
        self.state().id.clone()
    }

    pub(crate) fn running_turn(&self) -> Option<u64> {
        self.state().running_number()
    }

    /// `None` if the turn is not done in time. Every turn is done before its conversation ends.
    pub(crate) fn wait<'a>(&self, ticket: &'a Ticket, most: Duration) -> Option<&'a TurnResult> {
        self.wait_until(most, |_| ticket.result().is_some());
        ticket.result()
    }

    pub(crate) fn ticket(&self, number: u64) -> Result<Ticket> {
        self.state().ticket(number)
    }

    /// How a turn stands: `{turn, state, text, outcome?, kind?, cause?, unreadSteers?}`.
    pub(crate) fn view(&self, ticket: &Ticket) -> Value {
        let number = ticket.number;
        let state = self.state();
        let Some(TurnResult {
            end,
            text,
            unread_steers,
            ..
        }) = ticket.result()
        else {
            return match &state.running {
                Some(turn) if turn.ticket.number == number => {
                    json!({"turn": number, "state": "running", "text": turn.text})
                }
                _ => json!({"turn": number, "state": "queued", "text": ""}),
            };
        };
        // Copying a long text must not hold up the queue.
        drop(state);

        let mut view = json!({"turn": number, "state": "done", "text": text.as_deref(), "outcome": end.outcome});
        if let Some(kind) = end.kind {
            view["kind"] = json!(kind);
        }
        if let Some(cause) = &end.cause {
            view["cause"] = json!(cause);
        }
        if *unread_steers > 0 {
            view["unreadSteers"] = json!(unread_steers);
        }
        view
    }

    /// Returns once the agent has opened the conversation, and so can be asked on the line.
    pub(crate) fn wait_until_open(&self, most: Duration) -> Result<()> {
        self.wait_until(most, |state| state.is_open || state.ended.is_some());

        let state = self.state();
        match &state.ended {
            Some(why) => Err(has_ended(why)),
            None if state.is_open => Ok(()),
            None => Err(Error::refusal(
                Code::Conflict,
                "the agent is still starting",
            )),
        }
    }
}

pub(super) fn has_ended(why: &str) -> Error {
    Error::refusal(Code::Closed, format!("the conversation has ended: {why}"))
}
