//! The owner's side of an approval: hearing questions, and answering them.

use super::run::Run;
use super::state::{Answer, Phase, RunState};
use crate::action::{Action, Decision};
use crate::error::{Error, Result};
use crate::journal::{AnsweredBy, check_who};
use crate::sys::lock;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Someone who answers [asked](Decision::ask) calls. While none exists, they are denied at once.
///
/// ```
/// use agent_socket::{Decision, Host, LocalSandbox};
/// use std::time::Duration;
///
/// # let project = tempfile::tempdir()?;
/// # if LocalSandbox::builder(&project).start().is_err() && std::env::var("CI").is_err() {
/// #     return Ok(eprintln!("SKIPPED: it needs full isolation"));
/// # }
/// let sandbox = LocalSandbox::builder(&project).start()?;
/// let host = Host::builder().sandbox(sandbox).policy(|_| Decision::ask()).build()?;
///
/// let approver = host.approver();
/// std::thread::spawn(move || {
///     while let Some((id, action)) = approver.wait() {
///         let _ = match action.target() {
///             "date" => approver.approve(id),
///             _ => approver.deny(id, "Not today."),
///         };
///     }
/// });
/// assert!(host.execute("date", Duration::from_secs(30)).is_ok());
/// assert!(host.execute("make", Duration::from_secs(30)).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Approver {
    run: Arc<Run>,
    by: AnsweredBy,
    who: Option<String>,
    /// The open calls that `wait` has returned already.
    seen: Mutex<Vec<u64>>,
}

impl Approver {
    /// What the model is told when the owner says no and gives no reason.
    pub(crate) const NO_REASON: &str = "the owner refused it";

    pub(super) fn new(run: Arc<Run>, by: AnsweredBy) -> Self {
        run.state().approvers += 1;
        Self {
            run,
            by,
            who: None,
            seen: Mutex::default(),
        }
    }

    /// Says who answers, for the journal's `approval` records. Nothing checks that it is true. With
    /// a name that is empty or has over 128 bytes, each answer fails.
    #[must_use]
    pub fn name(mut self, who: impl Into<String>) -> Self {
        self.who = Some(who.into());
        self
    }

    /// Waits for a question that this approver has not had yet. `None` means that the run is over.
    pub fn wait(&self) -> Option<(u64, Action)> {
        let mut question = None;
        self.run.wait_until(Duration::MAX, |state| {
            if state.ended.is_some() {
                return true;
            }
            question = self.next_question(state);
            question.is_some()
        });
        question
    }

    fn next_question(&self, state: &RunState) -> Option<(u64, Action)> {
        // Calls that have ended are forgotten, which bounds the list.
        let mut seen = lock(&self.seen);
        seen.retain(|id| state.open.contains_key(id));

        for (&id, open) in &state.open {
            if open.phase == Phase::Asking && !seen.contains(&id) {
                seen.push(id);
                return Some((id, Action::clone(&open.action)));
            }
        }
        None
    }

    /// Lets the call run. It fails if the call no longer waits.
    pub fn approve(&self, id: u64) -> Result<()> {
        self.answer(id, Decision::allow(), self.who.clone())
    }

    /// Refuses the call, with a reason for the model. It fails if the call no longer waits.
    pub fn deny(&self, id: u64, reason: impl Into<String>) -> Result<()> {
        self.answer(id, Decision::deny(reason), self.who.clone())
    }

    #[cfg(any(feature = "cli", feature = "agents"))]
    pub(crate) fn is_waiting(&self, id: u64) -> bool {
        self.run.state().asking(id).is_some()
    }

    /// The calls that wait for an answer, each with its id, oldest first.
    #[cfg(feature = "agents")]
    pub(crate) fn waiting(&self) -> Vec<(u64, Arc<Action>)> {
        let state = self.run.state();
        let asking = state
            .open
            .iter()
            .filter(|(_, open)| open.phase == Phase::Asking);
        asking
            .map(|(&id, open)| (id, open.action.clone()))
            .collect()
    }

    /// A waiting call, as `ctl pending` gets it.
    #[cfg(feature = "cli")]
    pub(crate) fn question(&self, id: u64) -> Option<serde_json::Value> {
        let status = super::status::CallStatus::of(id, self.run.state().asking(id)?);
        serde_json::to_value(status).ok()
    }

    /// Lets the call run, and each later one of the same action that is asked about. Returns false
    /// if the approval holds only for this call.
    #[cfg(feature = "cli")]
    pub(crate) fn approve_always(&self, id: u64) -> Result<bool> {
        let mut state = self.run.state();
        let fingerprint = state
            .asking(id)
            .and_then(|open| open.question.fingerprint.clone());
        let lasts = fingerprint.is_some_and(|action| state.standing.add(action, id));

        let answer = Answer {
            decision: Decision::allow(),
            by: self.by,
            who: self.who.clone(),
            always: lasts.then_some(id),
        };
        give(&mut state, id, answer)?;

        // The same action may be waiting more than once.
        state.wake_all();
        Ok(lasts)
    }

    pub(crate) fn answer(&self, id: u64, decision: Decision, who: Option<String>) -> Result<()> {
        check_who(who.as_deref())?;

        let answer = Answer {
            decision,
            by: self.by,
            who,
            always: None,
        };
        give(&mut self.run.state(), id, answer)
    }
}

fn give(state: &mut RunState, id: u64, answer: Answer) -> Result<()> {
    let Some(open) = state.asking(id) else {
        return Err(Error::invalid(format!(
            "no call {id} is waiting for approval"
        )));
    };

    // It stops asking under the same lock, so that only the first answer counts.
    open.phase = Phase::Queued;
    open.answer = Some(answer);
    open.wake.set();
    Ok(())
}

impl Drop for Approver {
    fn drop(&mut self) {
        let mut state = self.run.state();
        state.approvers -= 1;

        // If this was the last one, the calls that are asking must learn that nobody will answer.
        state.wake_all();
    }
}

impl std::fmt::Debug for Approver {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Approver").finish_non_exhaustive()
    }
}
