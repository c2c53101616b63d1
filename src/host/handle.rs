//! The host as the embedder holds it.

use super::approver::Approver;
use super::gate::Gate;
use super::status::Status;
use crate::error::Result;
use crate::journal::AnsweredBy;
use crate::outcome::{Finish, Outcome};
use crate::sys::lock;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// One run of an agent: its sandbox, its tools, the owner's rules and the journal.
///
/// Clones are cheap and share the run, which is shut down when the last of them is dropped.
///
/// ```
/// use agent_socket::{ErrorKind, Host, LocalSandbox};
/// use std::time::Duration;
///
/// # let project = tempfile::tempdir()?;
/// # if LocalSandbox::builder(&project).start().is_err() && std::env::var("CI").is_err() {
/// #     return Ok(eprintln!("SKIPPED: it needs full isolation"));
/// # }
/// let host = Host::builder().sandbox(LocalSandbox::builder(&project).start()?).build()?;
/// assert_eq!(host.execute("echo hi", Duration::from_secs(30))?.stdout(), "hi\n");
///
/// host.abort("that will do");
/// let error = host.execute("echo hi", Duration::from_secs(30)).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Aborted);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Host(Arc<CloseOnDrop>);

/// Our own threads hold gates, so the gate's own drop may come long after the embedder has let go.
struct CloseOnDrop {
    gate: Gate,
    warnings: Vec<String>,
    control: Mutex<Option<Control>>,
}

/// The owner's socket, which serves until it is dropped.
pub(super) type Control = Box<dyn Send>;

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        let _ = self.gate.close(Duration::ZERO, None);
    }
}

impl Host {
    pub(super) fn new(gate: Gate, warnings: Vec<String>) -> Self {
        Self(Arc::new(CloseOnDrop {
            gate,
            warnings,
            control: Mutex::default(),
        }))
    }

    pub(super) fn keep_until_shutdown(&self, control: Control) {
        *lock(&self.0.control) = Some(control);
    }

    /// For a thread of ours. A clone of the host would keep the run open, and a gate does not.
    pub(crate) fn gate(&self) -> &Gate {
        &self.0.gate
    }

    /// Stops the running calls and background processes at once, and answers every later request
    /// with `message`, on which the agent ends its run. Only the first abort counts.
    pub fn abort(&self, message: impl Into<String>) {
        self.gate().abort_for_owner(message.into());
    }

    /// Stops the agent and the commands of yours that are running, and leaves the host open. With
    /// nothing running it does nothing. It does not wait.
    ///
    /// Vibe is sent `signal`, and is killed if it has not ended 30 s later. Other agents are asked
    /// to stop in their own protocols, and commands are killed.
    pub fn interrupt(&self, signal: i32) {
        self.try_interrupt(signal);
    }

    /// Returns whether anything was running.
    pub(crate) fn try_interrupt(&self, signal: i32) -> bool {
        self.gate().run().interrupts.send(signal)
    }

    /// Has the shutdown wait as little for a stage's commits as it does after an abort.
    #[cfg(feature = "cli")]
    pub(crate) fn hurry(&self) {
        self.gate().run().hurry();
    }

    /// Has the shutdown remove a stage that this host's start has made.
    #[cfg(feature = "cli")]
    pub(crate) fn forget_new_stage(&self) {
        if let Some(local) = self.gate().local() {
            local.forget_new_stage();
        }
    }

    /// What the `stop` record says. `None` until the host is shut down.
    #[cfg(feature = "cli")]
    pub(crate) fn run_end(&self) -> Option<crate::outcome::RunEnd> {
        self.gate().run().state().run_end.clone()
    }

    /// The text with those secrets blanked that the journal blanks.
    #[cfg(feature = "cli")]
    pub(crate) fn without_secrets(&self, text: &str) -> String {
        self.gate().run().journal.without_secrets(text)
    }

    /// Lets the running calls finish, denies new ones, and then aborts the run. It does not wait.
    pub fn drain(&self) {
        self.gate().drain();
    }

    /// What the run is doing at this moment.
    pub fn status(&self) -> Status {
        self.gate().status()
    }

    /// What the owner should know about how the host was set up, such as a weaker isolation than
    /// the best. The journal's `start` record has them too.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// Takes on answering the calls that are [asked](crate::Decision::ask) about, until it is
    /// dropped.
    pub fn approver(&self) -> Approver {
        self.approver_as(AnsweredBy::Embedder)
    }

    /// `by` is what the journal says of its answers.
    pub(crate) fn approver_as(&self, by: AnsweredBy) -> Approver {
        self.gate().approver(by)
    }

    /// Adds a `note` record with your own words, of up to 1 MiB, to the journal. It works after an
    /// abort too, and fails once the host is shut down.
    pub fn note(&self, text: impl Into<String>) -> Result<()> {
        self.gate().note(&text.into(), None)
    }

    /// Gives running calls `grace` to finish, cancels the rest, ends every process and closes the
    /// journal. It fails if a process may be left, or if the journal, a sink or a listener lacks a
    /// record.
    ///
    /// A second `shutdown` or [`finish`](Self::finish) only returns the first one's result.
    pub fn shutdown(&self, grace: Duration) -> Result<()> {
        self.close(grace, None)
    }

    /// Shuts the host down with no grace, and records how the run went.
    ///
    /// After an abort the journal says `cancelled`, whatever `outcome` is. Without an `exit_code`
    /// it has that of the last agent that the host ran, if there was one.
    pub fn finish(&self, outcome: Outcome, exit_code: Option<i32>) -> Result<()> {
        let finish = Finish { outcome, exit_code };
        self.close(Duration::ZERO, Some(finish))
    }

    fn close(&self, grace: Duration, finish: Option<Finish>) -> Result<()> {
        let closed = self.gate().close(grace, finish);

        // It has stayed until now, so that the owner could still abort during the grace.
        drop(lock(&self.0.control).take());
        closed
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Host")
            .field("workspace", &self.gate().workspace())
            .finish_non_exhaustive()
    }
}
