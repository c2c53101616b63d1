//! A run: what all its calls share, and the three ways to end it.
//!
//! An *abort* stops everything at once. A *drain* lets the running calls finish, and then aborts.
//! *Closing* comes last in either case: it ends every process and writes the last record.

use super::interrupt::Interrupts;
use super::lane::PerLane;
use super::limits::Limits;
use super::pool::Workers;
use super::refusals::Refusals;
use super::state::{RunState, Shutdown};
use crate::call::after;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{AbortedBy, Journal, NewRecord};
use crate::outcome::{CallError, Finish, Outcome, RunEnd};
use crate::process::REPLY_TIMEOUT;
use crate::sandbox::{LocalHandle, Sandbox};
use crate::sys::fd::Event;
use crate::sys::signal::SIGKILL;
use crate::sys::{self, lock};
use crate::tools::Toolbox;
use crate::usage::Usage;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// How long cancelled calls get to see their processes die and to record their ends.
const CALLS_END_WITHIN: Duration = REPLY_TIMEOUT.saturating_mul(2);
/// How long a close waits for tools' closures, which cannot be killed.
const CLOSURES_END_WITHIN: Duration = Duration::from_secs(5);
/// How long the rest of a close can take after its grace, if every wait in it runs out.
const CLOSE_ENDS_WITHIN: Duration = REPLY_TIMEOUT.saturating_mul(7);
pub(crate) const SHUT_DOWN: &str = "the host was shut down";

pub(super) struct Run {
    sandbox: Option<Box<dyn Sandbox>>,
    /// The local sandbox, if the back end is one or wraps one.
    local: Option<LocalHandle>,
    pub(super) tools: Toolbox,
    pub(super) journal: Journal,
    pub(super) limits: Limits,
    pub(super) lanes: PerLane<Arc<Workers>>,
    pub(super) started: Instant,
    /// Set once the run is over.
    pub(super) ended: Event,
    pub(super) interrupts: Interrupts,
    /// Only agents hear these.
    pub(super) agent_interrupts: Interrupts,
    /// Held while a record is written, so that none can overtake that of an abort.
    pub(super) recording: Mutex<()>,
    pub(super) refusals: Mutex<Refusals>,
    state: Mutex<RunState>,
    /// Told when a call ends or asks, and when the run ends.
    changed: Condvar,
}

impl Run {
    pub(super) fn new(
        sandbox: Option<Box<dyn Sandbox>>,
        local: Option<LocalHandle>,
        tools: Toolbox,
        journal: Journal,
        limits: Limits,
    ) -> Result<Self> {
        // One tool that hangs must leave workers for the others.
        let PerLane { long, short, tool } = limits.workers;
        let for_one_tool = match tools.all().len() {
            0 | 1 => tool,
            _ => (tool / 2).max(1),
        };
        let lanes = PerLane {
            long: Workers::new(long, long),
            short: Workers::new(short, short),
            tool: Workers::new(tool, for_one_tool),
        };

        Ok(Self {
            sandbox,
            local,
            tools,
            journal,
            limits,
            lanes,
            started: Instant::now(),
            ended: Event::new()?,
            interrupts: Interrupts::default(),
            agent_interrupts: Interrupts::default(),
            recording: Mutex::default(),
            refusals: Mutex::default(),
            state: Mutex::default(),
            changed: Condvar::new(),
        })
    }

    /// Makes the sandbox's guards true, right before an effect that the sandbox does not see begin.
    /// Before a command or a read it does so itself, since a back end that wraps it may wait too.
    pub(super) fn renew_guards(&self) -> Result<(), CallError> {
        let Some(local) = &self.local else {
            return Ok(());
        };

        local.renew_guards().map_err(|error| match error.kind() {
            ErrorKind::Denied => CallError::Denied(error.to_string()),
            _ => CallError::Broken(error.to_string()),
        })
    }

    pub(super) fn watch_time_budget(self: &Arc<Self>) -> Result<()> {
        let Some(budget) = self.limits.time_budget else {
            return Ok(());
        };

        let run = self.clone();
        sys::thread("budget", move || {
            run.wait_until(budget, |state| state.ended.is_some());

            // This does nothing if the run has ended in another way.
            let seconds = budget.as_secs_f64();
            let plural = if seconds == 1.0 { "" } else { "s" };
            let message = format!("the budget of {seconds} second{plural} is spent");
            run.abort(message, AbortedBy::Budget);
        })?;
        Ok(())
    }

    pub(super) fn sandbox(&self) -> Result<&dyn Sandbox> {
        self.sandbox
            .as_deref()
            .ok_or_else(|| Error::sandbox("this host has no sandbox"))
    }

    /// Nothing may be recorded while this is held, because a failed record takes the lock too.
    pub(super) fn state(&self) -> MutexGuard<'_, RunState> {
        lock(&self.state)
    }

    /// Makes those in [`wait_until`](Self::wait_until) look at the state again.
    pub(super) fn announce_change(&self) {
        self.changed.notify_all();
    }

    /// Returns once `is_done` holds, or after `most`.
    pub(super) fn wait_until(&self, most: Duration, mut is_done: impl FnMut(&RunState) -> bool) {
        let most = after(most).saturating_duration_since(Instant::now());
        drop(
            self.changed
                .wait_timeout_while(self.state(), most, |state| !is_done(state)),
        );
    }

    /// Why the run is over, if it is.
    pub(super) fn end_message(&self) -> Option<String> {
        self.state().ended.clone()
    }

    /// What the run has used so far. The state must not be locked.
    pub(super) fn usage(&self) -> Usage {
        let processes = self.local.as_ref().map(LocalHandle::usage);
        processes.unwrap_or_default().plus(self.state().tokens)
    }

    pub(super) fn abort(&self, message: String, by: AbortedBy) {
        if !matches!(by, AbortedBy::Drain) {
            self.hurry();
        }

        // The killing comes first, because a write can wait for the disk without a bound.
        if !self.stop_calls(&message, Some(by)) {
            return;
        }
        if let Some(sandbox) = &self.sandbox {
            sandbox.abort();
        }
        self.tools.abort();

        self.state().is_aborting = false;
        self.announce_change();
        self.record_abort_if_due(&lock(&self.recording));
    }

    /// Has the close wait less for what commands can delay. It works during the close too.
    pub(super) fn hurry(&self) {
        if let Some(local) = &self.local {
            local.hurry();
        }
    }

    /// Ends the run and cancels its calls, for an abort or else a close. Returns false if the run
    /// was over already, in which case its first message stays.
    fn stop_calls(&self, message: &str, aborted_by: Option<AbortedBy>) -> bool {
        let mut state = self.state();
        let is_first = state.ended.is_none();
        if is_first {
            state.ended = Some(message.into());
            state.unrecorded_abort = aborted_by;
            state.is_aborting = aborted_by.is_some();
        }

        // No budget binds an inspection. All else stops one, also after an earlier abort: it must
        // not run unrecorded, or go on when the owner says stop.
        let spares_inspections = matches!(aborted_by, Some(AbortedBy::Budget | AbortedBy::Drain));
        state.abort_calls(message, |open| !(spares_inspections && open.is_inspection));
        drop(state);

        self.ended.set();
        self.announce_change();
        is_first
    }

    pub(super) fn drain(&self) {
        let was_draining = std::mem::replace(&mut self.state().draining, true);
        if was_draining {
            return;
        }

        self.record(&NewRecord::Drain);

        // Calls that wait for approval are not running yet, and are denied.
        self.state().wake_all();
        self.end_if_drained();
    }

    pub(super) fn end_if_drained(&self) {
        let state = self.state();
        // A close drains too, and ends the run in its own words.
        let is_drained =
            state.draining && state.shutdown == Shutdown::NotBegun && !state.has_work();
        drop(state);

        if is_drained {
            self.abort("the owner drained the run".into(), AbortedBy::Drain);
        }
    }

    /// Only the first close acts. Any other waits for it, and gets its result.
    pub(super) fn close(&self, grace: Duration, finish: Option<Finish>) -> Result<()> {
        if let Some(grace) = self.begin_to_close(grace) {
            let result = self.end_everything(grace, finish);
            self.state().shutdown = Shutdown::Done(result);
            self.announce_change();
        }

        let most = grace.saturating_add(CLOSE_ENDS_WITHIN);
        self.wait_until(most, |state| matches!(state.shutdown, Shutdown::Done(_)));
        match &self.state().shutdown {
            Shutdown::Done(result) => result.clone(),
            _ => Err(Error::new(
                ErrorKind::TimedOut,
                "another thread's shutdown has not ended yet",
            )),
        }
    }

    fn end_everything(&self, grace: Duration, finish: Option<Finish>) -> Result<()> {
        self.wait_until(grace, |state| !state.has_work());

        let was_aborted = !self.stop_calls(SHUT_DOWN, None);
        self.state().draining = true;

        // An agent that is still running ends now, and records its result.
        self.agent_interrupts.send(SIGKILL);
        self.wait_until(CALLS_END_WITHIN, |state| {
            state.open.is_empty() && state.running_agents == 0
        });

        // The processes go first, so that nothing happens after the last record.
        let sandbox_closed = self.sandbox.as_deref().map_or(Ok(()), Sandbox::close);
        let tools_closed = self.tools.close().and(self.wait_for_closures());

        self.journal.stop_hiding();
        self.record_last_refusals();
        self.state().shutdown = Shutdown::Stopping;
        let end = self.run_end(finish, was_aborted);
        self.record(&NewRecord::Stop(&end));
        self.state().run_end = Some(end);
        self.note_saved_journal();
        let all_heard = self.journal.close();

        sandbox_closed?;
        tools_closed?;
        match self.state().journal_fault.take() {
            Some(fault) => Err(Error::io(fault)),
            None => all_heard,
        }
    }

    /// A closure that goes on could have an effect after the journal's last record.
    fn wait_for_closures(&self) -> Result<()> {
        let busy = self.lanes.tool.wait_until_done(CLOSURES_END_WITHIN);

        // In this lane, a group is the index of a tool.
        let tools = self.tools.all().iter().enumerate();
        let running = tools.filter(|(index, _)| busy.contains(index));
        let names: Vec<_> = running.map(|(_, tool)| tool.full_name()).collect();
        if names.is_empty() {
            return Ok(());
        }

        let cause = format!(
            "a tool is still running {} s after it was cancelled: {}",
            CLOSURES_END_WITHIN.as_secs(),
            names.join(", ")
        );
        let help = "have its closure check Call::is_cancelled, or wait with Call::sleep";
        Err(Error::new(ErrorKind::TimedOut, cause).help(help))
    }

    /// The last agent's end, then the owner's word over that, and an abort over both.
    fn run_end(&self, finish: Option<Finish>, was_aborted: bool) -> RunEnd {
        let last_result = self.state().last_result.take();
        let mut end = last_result.unwrap_or(RunEnd::new(Outcome::Stopped));

        if was_aborted {
            end.set_outcome(Outcome::Cancelled);
        } else if let Some(finish) = finish {
            end.set_outcome(finish.outcome);
        }
        if let Some(finish) = finish {
            end.exit_code = finish.exit_code.or(end.exit_code);
        }

        end.usage = self.usage();
        end
    }

    /// Returns how long to wait for the running calls, or `None` if another thread has begun
    /// already.
    fn begin_to_close(&self, grace: Duration) -> Option<Duration> {
        let mut state = self.state();
        if state.shutdown != Shutdown::NotBegun {
            return None;
        }
        state.shutdown = Shutdown::Begun;

        // A drain denies the open questions, and what follows aborts them. With no wait between
        // the two, chance would choose.
        if grace.is_zero() || !state.has_work() {
            return Some(Duration::ZERO);
        }

        state.draining = true;
        state.wake_all();
        Some(grace)
    }
}
