//! A call in flight, as its own thread holds it: how it waits, and how it ends.

use super::clock::Clock;
use super::lane::Lane;
use super::pool::Task;
use super::request::CallRequest;
use super::run::{Run, SHUT_DOWN};
use super::state::{OpenCall, Phase, Question, Shutdown, Wake};
use crate::action::{Action, ActionKind, Decision, Verdict};
use crate::call::{Call, after};
use crate::error::describe_panic;
use crate::journal::{AbortedBy, EndRecord, NewRecord};
use crate::outcome::{CallEnd, CallError};
use crate::process::REPLY_TIMEOUT;
use crate::sys::fd::{self, Watch};
use crate::sys::lock;
use crossbeam_channel::{Sender, bounded};
use std::os::fd::BorrowedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How long a call may wait on one of the connections that are kept for short calls.
const MAX_WAIT_ON_KEPT_CONNECTION: Duration = Duration::from_millis(500);

/// What a worker runs.
type Body = Box<dyn FnOnce(&Run, &Call) + Send>;

/// A call that the run has listed. Outside this folder, it is one that the gate has let in.
///
/// Dropping it records its `end`, so no path can leave a call open in the journal.
pub(crate) struct AdmittedCall {
    pub(crate) action: Arc<Action>,
    pub(crate) end: CallEnd,
    run: Arc<Run>,
    id: u64,
    turn: Option<u64>,
    lane: Lane,
    timeout: Duration,
    since: Instant,
    bytes_in: usize,
    call: Arc<Call>,
    wake: Arc<Wake>,
    /// Whether its `call` record was written. Without that, an `end` would mean nothing.
    is_journalled: bool,
    /// When to look whether it holds a connection that short calls need. That is done once.
    check_room_at: Option<Instant>,
}

/// The run's state at the moment when a call was listed.
pub(super) struct Listed {
    pub(super) draining: bool,
    /// The budget of calls, if this call is one too many.
    pub(super) spent_budget: Option<u64>,
}

/// Where a call's work runs, and how it is stopped.
pub(super) struct Work {
    pub(super) lane: Lane,
    /// Work of one group holds no more than a share of the lane. Each tool is a group.
    pub(super) group: usize,
    /// How long cancelled work gets to kill its processes and hand in what it has.
    pub(super) grace: Duration,
}

impl Work {
    /// Work that starts no process, and so is not waited for once it is cancelled.
    pub(super) fn on(lane: Lane) -> Self {
        Self {
            lane,
            group: 0,
            grace: Duration::ZERO,
        }
    }
}

/// Work that gave no result in time.
pub(super) struct Unfinished<T> {
    pub(super) error: CallError,
    /// What it returned after it was cancelled.
    pub(super) partial: Option<T>,
}

impl<T> From<CallError> for Unfinished<T> {
    fn from(error: CallError) -> Self {
        Self {
            error,
            partial: None,
        }
    }
}

impl AdmittedCall {
    /// Numbers and counts a call, and lists it so that an abort finds it.
    pub(super) fn list(run: &Arc<Run>, request: CallRequest) -> Result<(Self, Listed), CallError> {
        let CallRequest {
            action,
            lane,
            timeout,
            since,
            bytes_in,
            forkable,
            is_inspection,
            turn,
            ..
        } = request;
        let deadline = after(timeout.saturating_sub(since.elapsed()));
        let call = Arc::new(Call::new(deadline, action.caller.clone(), forkable));
        let action = Arc::new(action);
        let wake = Arc::new(Wake::new());

        // The run lists the call, so a strong reference back would keep both for ever.
        let weak_run = Arc::downgrade(run);
        call.on_abort(move |message| {
            if let Some(run) = weak_run.upgrade() {
                run.abort(message, AbortedBy::Tool);
            }
        });

        // The killing that follows an abort must not take an inspection that came after it.
        if is_inspection {
            run.wait_until(REPLY_TIMEOUT, |state| !state.is_aborting);
        }

        // All under one lock: an abort comes either before this, or finds the call listed.
        let mut state = run.state();
        if is_inspection && state.shutdown != Shutdown::NotBegun {
            return Err(CallError::Aborted(SHUT_DOWN.into()));
        }
        if !is_inspection && let Some(message) = &state.ended {
            return Err(CallError::Aborted(message.clone()));
        }

        let mut listed = Listed {
            draining: state.draining,
            spent_budget: None,
        };
        if action.counted {
            state.counted += 1;
            listed.spent_budget = run.limits.call_budget.filter(|&most| state.counted > most);
        }

        state.last_id += 1;
        let id = state.last_id;
        let open = OpenCall {
            action: action.clone(),
            lane,
            phase: Phase::Queued,
            since,
            is_inspection,
            #[cfg(feature = "agents")]
            turn,
            aborted: None,
            question: Question::default(),
            answer: None,
            call: call.clone(),
            wake: wake.clone(),
        };
        state.open.insert(id, open);

        let admitted = Self {
            action,
            end: CallEnd::default(),
            run: run.clone(),
            id,
            turn,
            lane,
            timeout,
            since,
            bytes_in,
            call,
            wake,
            is_journalled: false,
            check_room_at: Some(since + MAX_WAIT_ON_KEPT_CONNECTION),
        };
        Ok((admitted, listed))
    }

    pub(super) fn run(&self) -> &Arc<Run> {
        &self.run
    }

    pub(super) fn id(&self) -> u64 {
        self.id
    }

    pub(super) fn lane(&self) -> Lane {
        self.lane
    }

    pub(super) fn clock(&self) -> Clock<'_> {
        Clock::of(&self.call)
    }

    /// Why an abort or a shutdown has stopped this call, if one has.
    pub(super) fn abort_message(&self) -> Option<String> {
        self.run.state().abort_message(self.id)
    }

    /// Why the call's clock has stopped.
    pub(super) fn out_of_time(&self) -> CallError {
        match self.abort_message() {
            Some(message) => CallError::Aborted(message),
            None => CallError::TimedOut(self.timeout),
        }
    }

    pub(crate) fn is_output_wanted(&self) -> bool {
        self.run.journal.wants_output()
    }

    pub(super) fn can_wait(&self) -> bool {
        self.wake.works()
    }

    pub(super) fn set_phase(&self, phase: Phase) {
        self.run.state().set_phase(self.id, phase);
    }

    /// For work that the agent's own program does once it is admitted. Call it after every wait,
    /// and right before that program is told to go on.
    #[cfg(feature = "agents")]
    pub(crate) fn started(mut self) -> Result<Self, CallError> {
        if let Err(error) = self.run.renew_guards() {
            return Err(self.fail(error));
        }

        // It will not wait again, and one edit may hold thousands of such calls open.
        self.wake = Arc::new(Wake::never());

        if let Some(open) = self.run.state().open.get_mut(&self.id) {
            open.wake = self.wake.clone();
            open.phase = Phase::Running {
                since: Instant::now(),
            };
        }
        Ok(self)
    }

    /// Where the processes that end with this call are counted.
    #[cfg(feature = "agents")]
    pub(crate) fn meter(&self) -> crate::usage::Meter {
        self.call.meter()
    }

    /// Notes that the call ends with this error, and hands the error back.
    pub(super) fn fail(&mut self, error: CallError) -> CallError {
        self.end = CallEnd::from(&error);
        error
    }

    /// Writes the `call` record.
    pub(super) fn record_decision(
        &mut self,
        decision: &Decision,
        is_routine: bool,
        workspace: Option<&Path>,
    ) {
        let action = &self.action;

        // A routine read that a rule stops is the owner's business, so it is not folded away.
        let op = if is_routine && decision.verdict == Verdict::Allow {
            ActionKind::Housekeeping
        } else {
            action.kind
        };

        let is_elsewhere =
            |folder: &&str| op == ActionKind::Shell && Some(Path::new(folder)) != workspace;

        self.is_journalled = self.run.record(&NewRecord::Call {
            call: self.id,
            turn: self.turn,
            op,
            via: action.via,
            target: &action.target,
            folder: action.folder.as_deref().filter(is_elsewhere),
            caller: action.caller(),
            decision: decision.verdict,
            reason: decision.reason.as_deref(),
            input: action.input().filter(|_| self.run.journal.keeps_contents()),
        });
    }

    /// Waits until `ready` has something. An abort, a deadline or a hang-up ends the wait first.
    pub(super) fn wait<T>(
        &mut self,
        hangup: Option<BorrowedFd>,
        deadline: Instant,
        mut ready: impl FnMut() -> Option<T>,
    ) -> Result<T, CallError> {
        let deadline = deadline.min(self.call.deadline());
        loop {
            // Taken first and judged second: work that noticed its own cancellation is no result.
            let value = ready();
            if let Some(message) = self.abort_message() {
                return Err(CallError::Aborted(message));
            }
            if Instant::now() >= deadline {
                return Err(CallError::TimedOut(self.timeout));
            }
            if let Some(value) = value {
                return Ok(value);
            }

            self.check_room()?;
            self.sleep(hangup, deadline)?;
        }
    }

    /// Waiting calls must not take every connection, or the agent's polls could not get through.
    fn check_room(&mut self) -> Result<(), CallError> {
        let is_due = self
            .check_room_at
            .take_if(|at| *at <= Instant::now())
            .is_some();
        let room = self.run.limits.connections_for_waiting();

        if is_due && self.run.state().waits_beyond(self.id, room) {
            let reason = "no room to wait: too many calls are in the queue";
            return Err(CallError::Denied(reason.into()));
        }
        Ok(())
    }

    /// Sleeps until something may have changed.
    fn sleep(&self, hangup: Option<BorrowedFd>, deadline: Instant) -> Result<(), CallError> {
        let until = deadline.min(self.check_room_at.unwrap_or(deadline));
        let mut watches = [self.wake.watch(), Watch::closed(hangup)];
        fd::poll(&mut watches, Some(until))
            .map_err(|error| CallError::Broken(error.to_string()))?;

        let [_, hung_up] = &watches;
        if hung_up.ready() {
            return Err(CallError::Cancelled);
        }
        self.wake.clear();
        Ok(())
    }

    /// Has a worker run `body`, and waits for its result. A panic is [`CallError::Broken`].
    pub(super) fn run_on_worker<T: Send + 'static>(
        &mut self,
        work: Work,
        hangup: Option<BorrowedFd>,
        body: impl FnOnce(&Run, &Call) -> T + Send + 'static,
    ) -> Result<T, Unfinished<T>> {
        let handed_in = Arc::new(Mutex::new(None));
        let hand_in = handed_in.clone();
        let body = Box::new(move |run: &Run, call: &Call| {
            let result = catch_unwind(AssertUnwindSafe(|| body(run, call)));
            let result = result.map_err(|panic| CallError::Broken(describe_panic(&*panic)));
            *lock(&hand_in) = Some(result);
        });

        let waited = self.wait_for_worker(work, hangup, body);
        let result = lock(&handed_in).take();
        match waited {
            Ok(()) => Ok(result.ok_or(CallError::Cancelled)??),
            Err(error) => {
                let partial = result.and_then(Result::ok);
                Err(Unfinished { error, partial })
            }
        }
    }

    /// If the wait fails, the work is cancelled and gets its grace.
    fn wait_for_worker(
        &mut self,
        work: Work,
        hangup: Option<BorrowedFd>,
        body: Body,
    ) -> Result<(), CallError> {
        let (tell_done, done) = bounded(1);
        let task = self.task(work.group, body, tell_done);

        let workers = self.run.lanes.of(work.lane).clone();
        if let Err(error) = workers.submit(task) {
            let reason = format!("no room to wait: no thread can be started: {error}");
            return Err(CallError::Denied(reason));
        }

        // The message stays in the channel, so that finished work does not wait out its grace.
        let is_done = || (!done.is_empty()).then_some(());
        let Err(error) = self.wait(hangup, self.call.deadline(), is_done) else {
            return Ok(());
        };

        // The caller is told only after this, so that a timeout means that the processes are dead.
        self.call.cancel();
        if !workers.withdraw(self.id) {
            let _ = done.recv_timeout(work.grace);
        }
        Err(error)
    }

    fn task(&self, group: usize, body: Body, tell_done: Sender<()>) -> Task {
        let id = self.id;
        let run = self.run.clone();
        let call = self.call.clone();
        let wake = self.wake.clone();

        let work = Box::new(move || {
            // The call may have been given up, or the run aborted, while it waited for a worker.
            if call.is_cancelled() {
                return;
            }

            let since = Instant::now();
            run.state().set_phase(id, Phase::Running { since });
            body(&run, &call);
            let _ = tell_done.try_send(());
            wake.set();
        });
        Task { id, group, work }
    }

    fn record_end(&self) {
        let phase = self.run.state().open.get(&self.id).map(|open| open.phase);
        let started = match phase {
            Some(Phase::Running { since }) => since,
            _ => Instant::now(),
        };

        let record = EndRecord {
            call: self.id,
            outcome: self.end.outcome,
            exit_code: self.end.exit_code,
            cause: self.end.cause.as_deref(),
            queued_ms: (started - self.since).as_millis() as u64,
            ran_ms: started.elapsed().as_millis() as u64,
            bytes_in: self.bytes_in,
            bytes_out: self.end.bytes_out,
            usage: self.call.meter().read(),
            output: self.end.output.as_ref().filter(|output| !output.is_null()),
        };

        // The disk has room set aside for the record, and not for its output.
        if record.output.is_some() && self.run.record(&NewRecord::End(record)) {
            return;
        }
        self.run.record(&NewRecord::End(EndRecord {
            output: None,
            ..record
        }));
    }
}

impl Drop for AdmittedCall {
    fn drop(&mut self) {
        // Recorded while it is still listed, so that a close waits for the record.
        if self.is_journalled && self.run.journal.is_wanted() {
            self.record_end();
        }

        self.run.state().remove(self.id, self.end.outcome);
        self.run.announce_change();
        self.run.end_if_drained();
    }
}
