//! The trait that every back end implements.
//!
//! Its provided methods pass on to a wrapped [`LocalSandbox`], so that sandbox's own implementation
//! stands beside them.

use super::file_content::FileContent;
use super::local::LocalSandbox;
use crate::call::Call;
use crate::error::Result;
use serde_json::{Value, json};
use std::any::Any;
use std::io::Write;
use std::path::Path;

/// A place where commands run and files are read. `examples/custom_backend.rs` implements one.
///
/// [`execute`](Self::execute) and [`read_file`](Self::read_file) are called on workers, many at
/// once. Work must stop soon after its [`Call`] is cancelled, and what it returns then is ignored.
/// The host caps output and keeps the journal.
pub trait Sandbox: Any + Send + Sync {
    /// The absolute path, as commands see it, where the agent works.
    fn workspace(&self) -> &Path;

    /// The Python 3.11+ that Vibe is to run its helper with.
    fn python(&self) -> &str {
        match self.local() {
            Some(local) => &local.python,
            None => "python3",
        }
    }

    /// Runs a POSIX `sh` line with empty stdin, and returns its exit code: 128 + N for signal N,
    /// and 1 with the cause on stderr for a command that cannot start.
    ///
    /// An error of kind `Denied` is a refusal. Any other means that the sandbox is broken, on which
    /// the agent ends its run.
    fn execute(
        &self,
        command: &str,
        cwd: &Path,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32>;

    /// Opens a regular file as a command would. Only its first `max_bytes` are sent.
    ///
    /// An error of kind `Sandbox` means that the sandbox is broken. Any other, such as one made
    /// from an `io::Error`, tells the agent that there is no such file.
    fn read_file(&self, path: &Path, max_bytes: u64, call: &Call) -> Result<FileContent>;

    /// Starts killing what finished commands left running. The host calls it once if the run is
    /// aborted, on whichever thread did that, so it must not block.
    ///
    /// The owner's [inspections](crate::Host::inspect) can still come to `execute` afterwards.
    fn abort(&self) {
        if let Some(local) = self.local() {
            local.handle().kill_leftovers();
        }
    }

    /// Ends everything that still runs. The host calls it once, at shutdown.
    fn close(&self) -> Result<()> {
        match self.local() {
            Some(local) => local.handle().close(),
            None => Ok(()),
        }
    }

    /// What the journal records of this sandbox at the start of a run.
    fn describe(&self) -> Value {
        match self.local() {
            Some(local) => local.handle().facts().describe(&local.python),
            None => json!({"workspace": self.workspace().to_string_lossy()}),
        }
    }

    /// Values that the journal is to blank, such as those of configured variables.
    fn secrets(&self) -> Vec<String> {
        match self.local() {
            Some(local) => local.handle().secrets(),
            None => Vec::new(),
        }
    }

    /// A back end that wraps a [`LocalSandbox`] must return it here. The host needs it to keep the
    /// journal, the sockets and the tools' programs out of the agent's reach. The provided methods
    /// above then pass on to it.
    fn local(&self) -> Option<&LocalSandbox> {
        None
    }
}

/// For a back end that is chosen at run time. A box of your own type is left for you to implement.
impl Sandbox for Box<dyn Sandbox> {
    fn workspace(&self) -> &Path {
        (**self).workspace()
    }

    fn python(&self) -> &str {
        (**self).python()
    }

    fn execute(
        &self,
        command: &str,
        cwd: &Path,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        (**self).execute(command, cwd, call, stdout, stderr)
    }

    fn read_file(&self, path: &Path, max_bytes: u64, call: &Call) -> Result<FileContent> {
        (**self).read_file(path, max_bytes, call)
    }

    fn abort(&self) {
        (**self).abort();
    }

    fn close(&self) -> Result<()> {
        (**self).close()
    }

    fn describe(&self) -> Value {
        (**self).describe()
    }

    fn secrets(&self) -> Vec<String> {
        (**self).secrets()
    }

    fn local(&self) -> Option<&LocalSandbox> {
        (**self).local()
    }
}

impl Sandbox for LocalSandbox {
    fn workspace(&self) -> &Path {
        self.handle().workspace()
    }

    fn execute(
        &self,
        command: &str,
        cwd: &Path,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        self.handle().keep_stage();
        self.handle().execute(command, cwd, call, stdout, stderr)
    }

    fn read_file(&self, path: &Path, _max_bytes: u64, call: &Call) -> Result<FileContent> {
        // The file is streamed, so nothing is read that is not sent.
        self.handle().open(path, call).map(FileContent::from)
    }

    fn local(&self) -> Option<&LocalSandbox> {
        Some(self)
    }
}
