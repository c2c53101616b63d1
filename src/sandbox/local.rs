//! The local sandbox as its owner holds it.

use super::handle::LocalHandle;
use crate::view::Isolation;

/// A sandbox on this machine, made without root and without any outside program.
///
/// It is one sandbox for its whole life: commands share its processes, loopback, `/tmp` and home.
/// Nothing in it survives its drop, or the death of this process.
///
/// ```
/// use agent_socket::{Host, LocalSandbox};
///
/// # let project = tempfile::tempdir()?;
/// # if LocalSandbox::builder(&project).start().is_err() && std::env::var("CI").is_err() {
/// #     return Ok(eprintln!("SKIPPED: it needs full isolation"));
/// # }
/// let host = Host::builder().sandbox(LocalSandbox::builder(&project).start()?).build()?;
/// let output = host.execute("touch here; touch /usr/there", std::time::Duration::from_secs(30))?;
/// assert!(project.path().join("here").exists() && output.stderr().contains("Read-only"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct LocalSandbox {
    handle: LocalHandle,
    pub(super) python: String,
    pub(super) warnings: Vec<String>,
}

impl LocalSandbox {
    pub(super) fn new(handle: LocalHandle) -> Self {
        Self {
            handle,
            python: String::new(),
            warnings: Vec::new(),
        }
    }

    /// The tier in force, which is never `Auto`.
    pub fn isolation(&self) -> Isolation {
        self.handle.isolation()
    }

    /// What the owner should be told, such as a weaker tier or a missing Python. The library
    /// prints nothing.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(crate) fn handle(&self) -> &LocalHandle {
        &self.handle
    }
}

// Threads may still hold handles, and none of them is to keep the sandbox's processes alive.
impl Drop for LocalSandbox {
    fn drop(&mut self) {
        let _ = self.handle.close();
    }
}

impl std::fmt::Debug for LocalSandbox {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("LocalSandbox")
            .field("workspace", &self.handle.workspace())
            .field("isolation", &self.isolation())
            .finish_non_exhaustive()
    }
}
