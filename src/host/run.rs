//! The life of a run: its state, and how it ends.

use super::gate::{Open, Phase};
use super::{Core, Lane};
use crate::action::ActionKind;
use crate::call::after;
use crate::error::{Error, Result};
use crate::outcome::CallOutcome;
use crate::plan::REPLY_TIMEOUT;
use crate::sys::{self, lock};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::Duration;

#[derive(Default)]
pub(super) struct State {
    pub(super) last_id: u64,
    pub(super) open: BTreeMap<u64, Open>,
    /// The model's operations so far.
    pub(super) counted: u64,
    pub(super) totals: BTreeMap<CallOutcome, u64>,
    pub(super) approvers: usize,
    pub(super) draining: bool,
    /// Why the run is over, once it is.
    pub(super) ended: Option<String>,
    closing: bool,
    closed: bool,
    journal_fault: Option<String>,
}

impl State {
    fn has_work(&self) -> bool {
        self.open
            .values()
            .any(|open| open.action.kind != ActionKind::Housekeeping)
    }
}

/// A run at one moment. It serialises to what `agent-socket ctl --json status` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    ended: Option<String>,
    draining: bool,
    seconds: u64,
    calls: u64,
    totals: Value,
    lanes: Value,
    running: Vec<Value>,
    queued: Vec<Value>,
    pending: Vec<Value>,
}

impl Status {
    /// Why the run is over, if it is.
    pub fn ended(&self) -> Option<&str> {
        self.ended.as_deref()
    }

    /// How many operations the model has asked for.
    pub fn calls(&self) -> u64 {
        self.calls
    }

    /// How many calls are running.
    pub fn running(&self) -> usize {
        self.running.len()
    }

    /// How many calls wait for a worker.
    pub fn queued(&self) -> usize {
        self.queued.len()
    }

    /// How many calls wait for approval.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }
}

impl Core {
    /// Starts what watches the run from the side: the time budget, and the network's refusals.
    pub(super) fn begin(self: &Arc<Self>) -> Result<()> {
        let core = Arc::downgrade(self);
        if let Some(local) = self.local() {
            local.on_refusal(move |target, reason| {
                if let Some(core) = core.upgrade() {
                    core.record("network", 2, || json!({"target": target, "reason": reason}));
                }
            });
        }
        if let Some(budget) = self.limits.time_budget {
            let core = self.clone();
            sys::thread("budget", move || {
                drop(core.wait_while(budget, |state| state.ended.is_none()));
                core.abort(
                    format!("the budget of {} seconds is spent", budget.as_secs_f64()),
                    "budget",
                );
            })?;
        }
        Ok(())
    }

    pub(super) fn wait_while(
        &self,
        most: Duration,
        waiting: impl FnMut(&mut State) -> bool,
    ) -> MutexGuard<'_, State> {
        let most = after(most).saturating_duration_since(std::time::Instant::now());
        self.changed
            .wait_timeout_while(lock(&self.state), most, waiting)
            .unwrap_or_else(PoisonError::into_inner)
            .0
    }

    /// Writes a record, or aborts the run and returns false. Never call it with the state locked.
    pub(crate) fn record(&self, kind: &str, spare: usize, fields: impl FnOnce() -> Value) -> bool {
        let Err(error) = self.journal.write(kind, spare, fields) else {
            return true;
        };
        let fault = format!("the journal cannot be written: {error}");
        lock(&self.state)
            .journal_fault
            .get_or_insert_with(|| fault.clone());
        self.abort(fault, "journal");
        false
    }

    pub(crate) fn end_message(&self) -> Option<String> {
        lock(&self.state).ended.clone()
    }

    pub(crate) fn abort(&self, message: String, by: &str) {
        if !self.is_first_to_end(&message) {
            return;
        }
        self.record("abort", 0, || json!({"message": message, "by": by}));
        self.stop_calls();
        self.sandbox.iter().for_each(|sandbox| sandbox.abort());
        self.tools.abort();
    }

    fn is_first_to_end(&self, message: &str) -> bool {
        let mut state = lock(&self.state);
        let first = state.ended.is_none();
        state.ended.get_or_insert_with(|| message.into());
        first
    }

    fn stop_calls(&self) {
        for open in lock(&self.state).open.values() {
            open.call.cancel();
            open.wake.set();
        }
        self.ended.set();
        self.changed.notify_all();
    }

    pub(crate) fn drain(&self) {
        if !std::mem::replace(&mut lock(&self.state).draining, true) {
            self.record("drain", 0, || json!({}));
            lock(&self.state)
                .open
                .values()
                .for_each(|open| open.wake.set());
            self.end_if_drained();
        }
    }

    pub(super) fn end_if_drained(&self) {
        let state = lock(&self.state);
        if state.draining && !state.closing && !state.has_work() {
            drop(state);
            self.abort("the owner drained the run".into(), "drain");
        }
    }

    /// `last_record` gives the fields of the `stop` record, for a caller that knows the outcome.
    pub(crate) fn close(&self, grace: Duration, last_record: Option<Value>) -> Result<()> {
        let mut state = lock(&self.state);
        state.draining = true;
        if std::mem::replace(&mut state.closing, true) {
            drop(state);
            drop(
                self.wait_while(grace.saturating_add(6 * REPLY_TIMEOUT), |state| {
                    !state.closed
                }),
            );
            return Ok(());
        }
        state.open.values().for_each(|open| open.wake.set());
        drop(state);
        drop(self.wait_while(grace, |state| state.has_work()));
        let aborted = !self.is_first_to_end("the host was shut down");
        self.stop_calls();
        drop(self.wait_while(2 * REPLY_TIMEOUT, |state| !state.open.is_empty()));
        let closed = self
            .sandbox
            .as_deref()
            .map_or(Ok(()), |sandbox| sandbox.close())
            .and(self.tools.close());
        self.record("stop", 0, || {
            last_record.unwrap_or_else(
                || json!({"outcome": if aborted { "cancelled" } else { "stopped" }}),
            )
        });
        self.journal.close();
        let mut state = lock(&self.state);
        state.closed = true;
        self.changed.notify_all();
        closed.and(
            state
                .journal_fault
                .take()
                .map(Error::io)
                .map_or(Ok(()), Err),
        )
    }

    pub(crate) fn status(&self) -> Status {
        let lane = |lane: Lane| json!({"busy": self.lanes[lane as usize].busy(), "workers": self.lanes[lane as usize].most});
        let lanes =
            json!({"long": lane(Lane::Long), "short": lane(Lane::Short), "tool": lane(Lane::Tool)});
        let state = lock(&self.state);
        let calls = |phase: Phase| {
            let describe = |(id, open): (&u64, &Open)| {
                let (action, seconds) = (&open.action, open.since.elapsed().as_secs());
                // Whoever is to approve a call must see all of it.
                let most = if phase == Phase::Asking {
                    usize::MAX
                } else {
                    500
                };
                let input = action.input.as_ref().filter(|_| phase == Phase::Asking);
                let target: String = action.target.chars().take(most).collect();
                json!({"id": id, "op": action.kind, "target": target, "input": input, "lane": open.lane, "seconds": seconds})
            };
            state
                .open
                .iter()
                .filter(|(_, open)| open.phase == phase)
                .map(describe)
                .collect()
        };
        Status {
            ended: state.ended.clone(),
            draining: state.draining,
            seconds: self.started.elapsed().as_secs(),
            calls: state.counted,
            totals: json!(state.totals),
            lanes,
            running: calls(Phase::Running),
            queued: calls(Phase::Queued),
            pending: calls(Phase::Asking),
        }
    }
}
