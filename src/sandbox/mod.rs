//! Where the agent's commands run: the trait, the local sandbox with its isolation, and the remote one.

mod builder;
mod git;
pub(crate) mod http;
mod layout;
mod local;
mod programs;
mod proxy;
mod remote;
mod setup;
mod toolchains;
mod trail;
mod warm;

pub use builder::{Isolation, LocalSandboxBuilder, Network};
pub use local::LocalSandbox;
#[cfg(feature = "cli")]
pub(crate) use proxy::parse as parse_allow_list;
pub use remote::{RemoteSandbox, RemoteSandboxBuilder};

use crate::call::Call;
use crate::error::{Error, Result};
use serde_json::{Value, json};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Cursor, Read, Write};
use std::path::Path;
use std::time::Duration;

/// A place where commands run and files are read. `examples/custom_backend.rs` implements one.
///
/// Methods are called on workers, many at once. Work must stop soon after its [`Call`] is cancelled,
/// and what it returns then is ignored. The host caps output and keeps the journal.
pub trait Sandbox: Send + Sync + 'static {
    /// The absolute path, as commands see it, where the agent works.
    fn workspace(&self) -> &Path;

    /// The Python 3.11+ that Vibe is to run its helper with.
    fn python(&self) -> &str {
        self.local().map_or("python3", LocalSandbox::python)
    }

    /// Runs a POSIX `sh` line with empty stdin, and returns its exit code: 128 + N for signal N, and
    /// 1 with the cause on stderr for a command that cannot start.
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
    /// An error of kind `Sandbox` means that the sandbox is broken. Any other, such as one made from
    /// an `io::Error`, tells the agent that there is no such file.
    fn read_file(&self, path: &Path, max_bytes: u64, call: &Call) -> Result<FileContent>;

    /// Starts killing what finished commands left running. The host calls it once if the run is
    /// aborted, on whichever thread did that, so it must not block.
    fn abort(&self) {
        self.local().inspect(|local| local.runner.sweep());
    }

    /// Ends everything that still runs. The host calls it once, at shutdown.
    fn close(&self) -> Result<()> {
        self.local().map_or(Ok(()), LocalSandbox::close)
    }

    /// What the journal records of this sandbox at the start of a run.
    fn describe(&self) -> Value {
        self.local().map_or_else(
            || json!({"workspace": self.workspace().to_string_lossy()}),
            LocalSandbox::describe,
        )
    }

    /// Values that the journal is to blank, such as those of configured variables.
    fn secrets(&self) -> Vec<String> {
        self.local().map(LocalSandbox::secrets).unwrap_or_default()
    }

    /// A back end that wraps a [`LocalSandbox`] must return it here. The host needs it to keep the
    /// journal, the sockets and the tools' programs out of the agent's reach. The provided methods
    /// above then pass on to it.
    fn local(&self) -> Option<&LocalSandbox> {
        None
    }
}

/// What [`Sandbox::read_file`] found. Make it from a `File`, which is streamed, or from a `Vec<u8>`.
#[derive(Debug)]
pub struct FileContent(Content);

#[derive(Debug)]
enum Content {
    File(File),
    Bytes(Vec<u8>),
}

impl From<File> for FileContent {
    fn from(file: File) -> Self {
        Self(Content::File(file))
    }
}

impl From<Vec<u8>> for FileContent {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Content::Bytes(bytes))
    }
}

impl FileContent {
    pub(crate) fn len(&self) -> u64 {
        match &self.0 {
            Content::File(file) => file.metadata().map_or(0, |facts| facts.len()),
            Content::Bytes(bytes) => bytes.len() as u64,
        }
    }

    pub(crate) fn into_reader(self) -> Box<dyn Read> {
        match self.0 {
            Content::File(file) => Box::new(file),
            Content::Bytes(bytes) => Box::new(Cursor::new(bytes)),
        }
    }
}

/// Runs a command of our own, past the gate. Returns its stdout, or fails with its stderr.
pub(crate) fn ask(sandbox: &dyn Sandbox, command: &str) -> Result<String> {
    let [mut stdout, mut stderr] = [4096; 2].map(crate::process::Capture::new);
    match sandbox.execute(
        command,
        Path::new("/"),
        &Call::within(Duration::from_secs(60)),
        &mut stdout,
        &mut stderr,
    )? {
        0 => Ok(stdout.into_text().trim_end_matches('\n').into()),
        code => Err(Error::invalid(crate::process::describe_exit(
            code,
            &stderr.into_text(),
        ))),
    }
}

/// The first Python 3.11+ on the sandbox's path. One in the workspace comes last, since the agent
/// may well delete it.
fn find_python(sandbox: &dyn Sandbox) -> Option<String> {
    let workspace = crate::process::quote(&sandbox.workspace().to_string_lossy());
    let script = format!(
        r#"IFS=:; for skip in {workspace} ''; do for dir in $PATH /usr/bin; do
            case $dir in "${{skip:-:}}"/*) continue;; esac
            for python in "$dir"/python3 "$dir"/python3.1[1-9] "$dir"/python3.[2-9][0-9]; do [ -x "$python" ] &&
                "$python" -I -S -c 'import sys; assert sys.version_info >= (3, 11); print(sys.executable)' && exit
            done
        done; done"#
    );
    ask(sandbox, &script)
        .ok()
        .filter(|python| python.starts_with('/') && !python.contains('\n'))
}

const NO_PYTHON: &str = "the sandbox has no Python 3.11 or later, which Vibe needs for its shell and file tools; \
    install one, or name it with --python PATH";

fn check_variable(name: &OsStr, value: &OsStr) -> Result<()> {
    let holds = |text: &OsStr, byte| text.as_encoded_bytes().contains(&byte);
    match name.is_empty() || holds(name, b'=') || holds(name, 0) || holds(value, 0) {
        true => Err(Error::invalid(format!(
            "the variable {name:?} cannot be set: a name is not empty and has no '=', and nothing has a NUL"
        ))),
        false => Ok(()),
    }
}
