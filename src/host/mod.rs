//! The host: the one gate that every call passes. It knows no wire protocol.

mod approver;
mod builder;
mod calls;
mod gate;
mod limits;
mod pool;
pub(crate) mod rules;
mod run;

pub use approver::Approver;
pub use builder::HostBuilder;
pub use calls::Output;
#[cfg(any(feature = "codex", feature = "acp"))]
pub(crate) use gate::AdmittedCall;
pub(crate) use gate::{CallRequest, Lane};
pub use limits::Limits;
pub use run::Status;

use crate::action::{Action, ActionKind, Decision};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::Journal;
use crate::net::SocketFile;
use crate::outcome::{CallEnd, CallError};
use crate::sandbox::{LocalHandle, Sandbox};
use crate::sys::fd::Event;
use crate::tools::Toolbox;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

type Policy = Box<dyn Fn(&Action) -> Decision + Send + Sync>;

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
/// assert_eq!(host.execute("echo hi", Duration::from_secs(30)).unwrap_err().kind(), ErrorKind::Aborted);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Host {
    pub(crate) core: Arc<Core>,
    _last: Arc<CloseOnDrop>,
}

/// Workers share the core, so its own drop may come long after the embedder has let go.
struct CloseOnDrop(Arc<Core>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        let _ = self.0.close(Duration::ZERO, None);
    }
}

pub(crate) struct Core {
    sandbox: Option<Box<dyn Sandbox>>,
    local: Option<LocalHandle>,
    /// Copied out, so that no connection thread calls a back end's code.
    workspace: Option<PathBuf>,
    pub(crate) python: Option<String>,
    pub(crate) tools: Toolbox,
    pub(crate) instructions: Option<String>,
    pub(crate) limits: Limits,
    pub(crate) journal: Journal,
    /// Set once the run is over.
    pub(crate) ended: Event,
    pub(crate) journal_contents: bool,
    rules: rules::Rules,
    policy: Option<Policy>,
    lanes: [Arc<pool::Workers>; 3],
    started: Instant,
    state: Mutex<run::State>,
    /// Told when a call ends or asks, and when the run ends.
    changed: Condvar,
}

impl Core {
    pub(crate) fn workspace(&self) -> Option<&Path> {
        self.workspace.as_deref()
    }

    pub(crate) fn local(&self) -> Option<&LocalHandle> {
        self.local.as_ref()
    }

    pub(crate) fn hide(&self, path: &Path) -> Result<()> {
        self.local().map_or(Ok(()), |local| local.hide(path))
    }

    pub(crate) fn listen_at(&self, path: &Path) -> Result<(SocketFile, UnixListener)> {
        SocketFile::at(path, &|path| self.hide(path))
    }

    pub(crate) fn listen_privately(&self) -> Result<(SocketFile, UnixListener)> {
        SocketFile::private(self.workspace(), &|path| self.hide(path))
    }
}

impl Host {
    /// Starts describing a host.
    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }

    /// Runs a shell command in the workspace, through the same rules, budget and journal as the
    /// agent's. A non-zero exit is a result, not an error.
    pub fn execute(&self, command: &str, timeout: Duration) -> Result<Output> {
        let workspace = self
            .core
            .workspace()
            .ok_or_else(|| Error::invalid("this host has no sandbox"))?;
        let ticket = CallRequest::new(
            Action::new(ActionKind::Shell, "owner", command),
            Lane::Long,
            timeout.min(self.core.limits.command),
        );
        self.core
            .execute(ticket, command.into(), workspace.into(), CallEnd::of_exit)
            .map_err(|(halt, _)| halt.into())
    }

    /// Stops the running calls and background processes at once, and answers every later request
    /// with `message`, on which the agent ends its run. Only the first abort counts.
    pub fn abort(&self, message: impl Into<String>) {
        self.core.abort(message.into(), "owner");
    }

    /// Lets the running calls finish, denies new ones, and then aborts the run. It does not wait.
    pub fn drain(&self) {
        self.core.drain();
    }

    /// What the run is doing at this moment.
    pub fn status(&self) -> Status {
        self.core.status()
    }

    /// Takes on answering the calls that are [asked](Decision::ask) about, until it is dropped.
    pub fn approver(&self) -> Approver {
        Approver::new(self.core.clone())
    }

    /// Gives running calls `grace` to finish, cancels the rest, ends every process and closes the
    /// journal. It fails if a process may be left, or if the journal lacks a record.
    pub fn shutdown(&self, grace: Duration) -> Result<()> {
        self.core.close(grace, None)
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Host")
            .field("workspace", &self.core.workspace())
            .finish_non_exhaustive()
    }
}

impl From<CallError> for Error {
    fn from(halt: CallError) -> Self {
        let kind = match halt {
            CallError::Denied(_) => ErrorKind::Denied,
            CallError::TimedOut(_) => ErrorKind::TimedOut,
            CallError::Cancelled | CallError::Aborted(_) => ErrorKind::Aborted,
            CallError::Broken(_) => ErrorKind::Sandbox,
        };
        Self::new(kind, halt.to_string())
    }
}
