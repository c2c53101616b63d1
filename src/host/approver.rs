//! Answering the calls that are asked about.

use super::Core;
use super::gate::Phase;
use crate::action::{Action, Decision};
use crate::error::{Error, Result};
use crate::sys::lock;
use std::collections::BTreeSet;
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
/// let host = Host::builder().sandbox(LocalSandbox::builder(&project).start()?).policy(|_| Decision::ask()).build()?;
/// let approver = host.approver();
/// std::thread::spawn(move || {
///     while let Some((id, action)) = approver.wait() {
///         let _ = if action.target() == "date" { approver.approve(id) } else { approver.deny(id, "Not today.") };
///     }
/// });
/// assert!(host.execute("date", Duration::from_secs(30)).is_ok());
/// assert!(host.execute("make", Duration::from_secs(30)).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Approver {
    core: Arc<Core>,
    /// For the journal.
    pub(crate) name: &'static str,
    seen: Mutex<BTreeSet<u64>>,
}

impl Approver {
    pub(super) fn new(core: Arc<Core>) -> Self {
        lock(&core.state).approvers += 1;
        Self {
            core,
            name: "embedder",
            seen: Mutex::default(),
        }
    }

    /// Waits for a question that this approver has not had yet. `None` means that the run is over.
    pub fn wait(&self) -> Option<(u64, Action)> {
        let mut found = None;
        drop(self.core.wait_while(Duration::MAX, |state| {
            let mut seen = lock(&self.seen);
            seen.retain(|id| state.open.contains_key(id));
            let mut questions = state
                .open
                .iter()
                .filter(|(_, open)| state.ended.is_none() && open.phase == Phase::Asking);
            found = questions
                .find(|(id, _)| seen.insert(**id))
                .map(|(id, open)| (*id, Action::clone(&open.action)));
            found.is_none() && state.ended.is_none()
        }));
        found
    }

    /// Lets the call run. It fails if the call no longer waits.
    pub fn approve(&self, id: u64) -> Result<()> {
        self.answer(id, Decision::allow())
    }

    /// Refuses the call, with a reason for the model. It fails if the call no longer waits.
    pub fn deny(&self, id: u64, reason: impl Into<String>) -> Result<()> {
        self.answer(id, Decision::deny(reason))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn is_waiting(&self, id: u64) -> bool {
        lock(&self.core.state)
            .open
            .get(&id)
            .is_some_and(|open| open.phase == Phase::Asking)
    }

    fn answer(&self, id: u64, decision: Decision) -> Result<()> {
        let mut state = lock(&self.core.state);
        let open = state
            .open
            .get_mut(&id)
            .filter(|open| open.phase == Phase::Asking);
        let open =
            open.ok_or_else(|| Error::invalid(format!("no call {id} is waiting for approval")))?;
        (open.phase, open.answer) = (Phase::Queued, Some((decision, self.name)));
        open.wake.set();
        Ok(())
    }
}

impl Drop for Approver {
    fn drop(&mut self) {
        let mut state = lock(&self.core.state);
        state.approvers -= 1;
        state.open.values().for_each(|open| open.wake.set());
    }
}

impl std::fmt::Debug for Approver {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Approver").finish_non_exhaustive()
    }
}
