//! One call's way through the gate: admitted, decided, journalled, perhaps asked about, run, ended.
//!
//! The calling thread owns the clock and runs no user code. A worker runs the work.

use super::Core;
use super::pool::Task;
use crate::action::Verdict;
use crate::action::{Action, ActionKind, Decision};
use crate::call::{Call, after};
use crate::outcome::{CallEnd, CallError, CallOutcome};
use crate::sys::fd::{self, Event, Watch};
use crate::sys::lock;
use serde::Serialize;
use serde_json::{Value, json};
use std::os::fd::BorrowedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

type Work = Box<dyn FnOnce(&Core, &Call) + Send>;

/// How long a call may hold one of the connections that are kept for the short lane.
const OVERFLOW: Duration = Duration::from_millis(500);
const DRAINING: &str = "the run is ending, and takes no new work";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Lane {
    Long,
    Short,
    Tool,
}

/// A call at the gate.
pub(crate) struct CallRequest<'a> {
    pub(crate) action: Action,
    pub(crate) lane: Lane,
    pub(crate) timeout: Duration,
    /// When its clock started.
    pub(crate) since: Instant,
    /// A socket or pipe whose closing cancels the call.
    pub(crate) hangup: Option<BorrowedFd<'a>>,
    pub(crate) bytes_in: usize,
    pub(crate) standby: Option<crate::call::Standby>,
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
            standby: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Queued,
    Asking,
    Running,
}

/// Wakes the thread that waits for a call. A call that could not get one is denied, and never waits.
pub(super) struct Wake(Option<Event>);

impl Wake {
    pub(super) fn set(&self) {
        self.0.iter().for_each(Event::set);
    }
}

/// A call in flight, as the rest of the host sees it.
pub(super) struct Open {
    pub(super) action: Arc<Action>,
    pub(super) lane: Lane,
    pub(super) phase: Phase,
    pub(super) since: Instant,
    pub(super) running_since: Option<Instant>,
    /// An approver's answer, and who gave it.
    pub(super) answer: Option<(Decision, &'static str)>,
    pub(super) call: Arc<Call>,
    pub(super) wake: Arc<Wake>,
}

/// An admitted call. Dropping it journals its `ending`.
pub(crate) struct AdmittedCall {
    core: Arc<Core>,
    id: u64,
    lane: Lane,
    timeout: Duration,
    bytes_in: usize,
    journalled: bool,
    overflow_check: Option<Instant>,
    pub(crate) action: Arc<Action>,
    call: Arc<Call>,
    wake: Arc<Wake>,
    pub(crate) ending: CallEnd,
}

impl Core {
    /// Lets a call in, or refuses it. Either way the journal has it before anything else happens.
    pub(crate) fn admit(self: &Arc<Self>, ticket: CallRequest) -> Result<AdmittedCall, CallError> {
        let (mut passage, draining, over_budget) = self.open(
            ticket.action,
            ticket.lane,
            ticket.since,
            ticket.timeout,
            ticket.standby,
        )?;
        passage.bytes_in = ticket.bytes_in;
        let decided = match over_budget {
            Some(budget) => Ok(Decision::deny(format!(
                "the budget of {budget} calls is spent"
            ))),
            None if draining && passage.action.kind != ActionKind::Housekeeping => {
                Ok(Decision::deny(DRAINING))
            }
            None if passage.wake.0.is_none() => {
                Ok(Decision::deny("no room to wait: descriptors have run out"))
            }
            None => passage.decide(ticket.hangup),
        };
        let Decision { verdict, reason } = decided
            .clone()
            .unwrap_or_else(|halt| Decision::deny(format!("no decision: {halt}")));
        let (action, spare) = (&passage.action, 2 * lock(&self.state).open.len() + 3);
        passage.journalled = self.record("call", spare, || {
            let input = action.input.as_ref().filter(|_| self.journal_contents);
            // What the agent's program reads of its own accord meets the rules, but is not the model's doing.
            let is_routine =
                action.via == "readFile" && !action.counted && verdict == Verdict::Allow;
            let op = if is_routine {
                ActionKind::Housekeeping
            } else {
                action.kind
            };
            json!({"call": passage.id, "op": op, "via": action.via, "target": action.target,
                   "caller": action.caller, "decision": verdict, "reason": reason, "input": input})
        });
        if over_budget.is_some() {
            self.abort(reason.clone().unwrap_or_default(), "budget");
        }
        let admitted = self
            .end_message()
            .map(CallError::Aborted)
            .map_or(decided, Err)
            .and_then(|_| match verdict {
                Verdict::Allow => Ok(()),
                Verdict::Ask => passage.ask(ticket.hangup),
                Verdict::Deny => Err(CallError::Denied(reason.unwrap_or_default())),
            });
        admitted
            .inspect_err(|halt| passage.ending = halt.into())
            .map(|()| passage)
    }

    /// Lists the call. Also returns whether the run is draining, and the budget if the call exceeds it.
    fn open(
        self: &Arc<Self>,
        action: Action,
        lane: Lane,
        since: Instant,
        timeout: Duration,
        standby: Option<crate::call::Standby>,
    ) -> Result<(AdmittedCall, bool, Option<u64>), CallError> {
        let wake = Arc::new(Wake(Event::new().ok()));
        let call = Arc::new(Call::new(
            after(timeout.saturating_sub(since.elapsed())),
            action.caller.clone(),
            standby,
        ));
        let core = Arc::downgrade(self);
        call.on_abort(move |message| {
            drop(core.upgrade().inspect(|core| core.abort(message, "tool")))
        });
        let mut state = lock(&self.state);
        if let Some(message) = &state.ended {
            return Err(CallError::Aborted(message.clone()));
        }
        state.last_id += 1;
        state.counted += u64::from(action.counted);
        let over_budget = self
            .limits
            .call_budget
            .filter(|&budget| action.counted && state.counted > budget);
        let (id, action, phase) = (state.last_id, Arc::new(action), Phase::Queued);
        let open = Open {
            action: action.clone(),
            lane,
            phase,
            since,
            running_since: None,
            answer: None,
            call: call.clone(),
            wake: wake.clone(),
        };
        state.open.insert(id, open);
        let (core, overflow_check, ending) =
            (self.clone(), Some(since + OVERFLOW), CallEnd::default());
        Ok((
            AdmittedCall {
                core,
                id,
                lane,
                timeout,
                bytes_in: 0,
                journalled: false,
                overflow_check,
                action,
                call,
                wake,
                ending,
            },
            state.draining,
            over_budget,
        ))
    }

    fn set_phase(&self, id: u64, phase: Phase) {
        if let Some(open) = lock(&self.state).open.get_mut(&id) {
            (open.phase, open.running_since) =
                (phase, (phase == Phase::Running).then(Instant::now));
        }
    }
}

impl AdmittedCall {
    fn decide(&mut self, hangup: Option<BorrowedFd>) -> Result<Decision, CallError> {
        let ruled = self.core.rules.decide(&self.action, self.core.workspace());
        match self.action.kind {
            _ if self.core.policy.is_none() || ruled.verdict == Verdict::Deny => Ok(ruled),
            ActionKind::Housekeeping => Ok(ruled),
            ActionKind::Unknown => Ok(Decision::deny(
                "the call could not be decoded for the policy",
            )),
            _ => {
                let action = self.action.clone();
                let consult = move |core: &Core, _: &Call| {
                    core.policy
                        .as_ref()
                        .map_or_else(Decision::allow, |policy| policy(&action))
                };
                let said = match self.run_on(Lane::Short, 0, Duration::ZERO, hangup, consult) {
                    Err((CallError::Broken(cause), _)) => {
                        Decision::deny(format!("the policy failed: {cause}"))
                    }
                    said => said.map_err(|(halt, _)| halt)?,
                };
                self.core.set_phase(self.id, Phase::Queued);
                Ok(ruled.or_stricter(said))
            }
        }
    }

    fn ask(&mut self, hangup: Option<BorrowedFd>) -> Result<(), CallError> {
        let (core, id) = (self.core.clone(), self.id);
        core.set_phase(id, Phase::Asking);
        core.changed.notify_all();
        let answered = self.wait(hangup, after(core.limits.approval), || {
            let mut state = lock(&core.state);
            match state.open.get_mut(&id).and_then(|open| open.answer.take()) {
                None if state.draining => Some((Decision::deny(DRAINING), "drain")),
                None if state.approvers == 0 => Some((
                    Decision::deny("it needs the owner's approval, and nobody can be asked"),
                    "nobody",
                )),
                answer => answer,
            }
        });
        core.set_phase(id, Phase::Queued);
        let (Decision { verdict, reason }, by) = match answered {
            Err(CallError::TimedOut(_)) => (
                Decision::deny("it needs the owner's approval, and none came in time"),
                "timeout",
            ),
            answered => answered?,
        };
        core.record(
            "approval",
            0,
            || json!({"call": id, "decision": verdict, "by": by}),
        );
        if verdict == Verdict::Allow {
            Ok(())
        } else {
            Err(CallError::Denied(reason.unwrap_or_default()))
        }
    }

    /// Waits until `ready` has something, unless the call is halted first.
    fn wait<T>(
        &mut self,
        hangup: Option<BorrowedFd>,
        until: Instant,
        mut ready: impl FnMut() -> Option<T>,
    ) -> Result<T, CallError> {
        let until = until.min(self.call.deadline());
        loop {
            // Taken first and judged second: work that noticed its own cancellation is no result.
            let value = ready();
            if let Some(message) = self.core.end_message() {
                return Err(CallError::Aborted(message));
            } else if Instant::now() >= until {
                return Err(CallError::TimedOut(self.timeout));
            } else if let Some(value) = value {
                return Ok(value);
            } else if self
                .overflow_check
                .take_if(|at| *at <= Instant::now())
                .is_some()
                && self.overflows()
            {
                return Err(CallError::Denied(
                    "no room to wait: too many calls are in the queue".into(),
                ));
            }
            let mut watches = [Watch::read_if(self.wake.0.as_ref()), Watch::closed(hangup)];
            let until = self.overflow_check.map_or(until, |at| at.min(until));
            fd::poll(&mut watches, Some(until))
                .map_err(|error| CallError::Broken(error.to_string()))?;
            if watches[1].ready() {
                return Err(CallError::Cancelled);
            }
            self.wake.0.iter().for_each(Event::clear);
        }
    }

    fn overflows(&self) -> bool {
        let state = lock(&self.core.state);
        let needs_room = |open: &Open| open.lane != Lane::Short || open.phase == Phase::Asking;
        state
            .open
            .get(&self.id)
            .is_some_and(|open| open.phase != Phase::Running && needs_room(open))
            && state
                .open
                .range(..self.id)
                .filter(|(_, open)| needs_room(open))
                .count()
                >= self.core.limits.room()
    }

    /// Runs `work` on a worker of the call's lane. If the call is halted, the work is cancelled and
    /// gets `grace` to clean up and hand in what it has. A panic is [`CallError::Broken`].
    pub(super) fn run<T: Send + 'static>(
        &mut self,
        group: usize,
        grace: Duration,
        hangup: Option<BorrowedFd>,
        work: impl FnOnce(&Core, &Call) -> T + Send + 'static,
    ) -> Result<T, (CallError, Option<T>)> {
        self.run_on(self.lane, group, grace, hangup, work)
            .inspect_err(|(halt, _)| self.ending = halt.into())
    }

    fn run_on<T: Send + 'static>(
        &mut self,
        lane: Lane,
        group: usize,
        grace: Duration,
        hangup: Option<BorrowedFd>,
        work: impl FnOnce(&Core, &Call) -> T + Send + 'static,
    ) -> Result<T, (CallError, Option<T>)> {
        let result = Arc::new(Mutex::new(None));
        let slot = result.clone();
        let ran = self.dispatch(
            lane,
            group,
            grace,
            hangup,
            Box::new(move |core, call| {
                let value = work(core, call);
                *lock(&slot) = Some(value);
            }),
        );
        let value = lock(&result).take();
        match (ran, value) {
            (Ok(()), Some(value)) => Ok(value),
            (ran, partial) => Err((ran.err().unwrap_or(CallError::Cancelled), partial)),
        }
    }

    fn dispatch(
        &mut self,
        lane: Lane,
        group: usize,
        grace: Duration,
        hangup: Option<BorrowedFd>,
        work: Work,
    ) -> Result<(), CallError> {
        let (finish, finished) = crossbeam_channel::bounded(1);
        let (core, call, wake, id) = (
            self.core.clone(),
            self.call.clone(),
            self.wake.clone(),
            self.id,
        );
        let work = Box::new(move || {
            if !call.is_cancelled() && core.end_message().is_none() {
                core.set_phase(id, Phase::Running);
                let _ = finish.try_send(
                    catch_unwind(AssertUnwindSafe(|| work(&core, &call))).map_err(|panic| {
                        let text = panic
                            .downcast_ref::<&str>()
                            .copied()
                            .or(panic.downcast_ref::<String>().map(String::as_str));
                        CallError::Broken(format!("it panicked: {}", text.unwrap_or("no message")))
                    }),
                );
                wake.set();
            }
        });
        let workers = self.core.lanes[lane as usize].clone();
        let no_thread = |error| {
            CallError::Denied(format!(
                "no room to wait: no thread can be started: {error}"
            ))
        };
        workers
            .submit(Task { id, group, work })
            .map_err(no_thread)?;
        self.wait(hangup, self.call.deadline(), || finished.try_recv().ok())
            .unwrap_or_else(|halt| {
                self.call.cancel();
                if !workers.withdraw(id) {
                    let _ = finished.recv_timeout(grace);
                }
                Err(halt)
            })
    }

    /// For work that the agent's own program does once it is admitted.
    #[cfg(any(feature = "codex", feature = "acp"))]
    pub(crate) fn started(self) -> Self {
        self.core.set_phase(self.id, Phase::Running);
        self
    }
}

impl Drop for AdmittedCall {
    fn drop(&mut self) {
        let (
            core,
            CallEnd {
                outcome,
                exit_code,
                cause,
                bytes_out,
                output,
            },
        ) = (&self.core, std::mem::take(&mut self.ending));
        let times = lock(&core.state)
            .open
            .get(&self.id)
            .map(|open| (open.since, open.running_since.unwrap_or_else(Instant::now)));
        let millis = |time: Duration| time.as_millis() as u64;
        let (queued, ran) = times
            .map(|(since, started)| (millis(started - since), millis(started.elapsed())))
            .unzip();
        let end = |output: &Value| {
            json!({"call": self.id, "outcome": outcome, "exitCode": exit_code, "cause": cause, "queuedMs": queued,
                   "ranMs": ran, "bytesIn": self.bytes_in, "bytesOut": bytes_out, "output": output})
        };
        // Room is kept for the record, and not for its output.
        let spare = || 2 * lock(&core.state).open.len() + 3;
        if self.journalled && (output.is_null() || !core.record("end", spare(), || end(&output))) {
            core.record("end", 0, || end(&Value::Null));
        }
        let mut state = lock(&core.state);
        state.open.remove(&self.id);
        match outcome {
            _ if !self.action.counted => {}
            CallOutcome::Retry => state.counted -= 1,
            _ => *state.totals.entry(outcome).or_default() += 1,
        }
        drop(state);
        core.changed.notify_all();
        core.end_if_drained();
    }
}
