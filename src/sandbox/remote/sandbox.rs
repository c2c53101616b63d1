//! The running remote sandbox: what each of its calls asks of the far shell.

use super::keeper::Keeper;
use super::transport::{Afterwards, Body, CONNECT_TIME, Transport};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::process::Program;
use crate::sandbox::back_end::Sandbox;
use crate::sandbox::file_content::FileContent;
use crate::sandbox::python;
use crate::sandbox::secrets::secrets_among;
use crate::shell::{quote, shell_argv};
use crate::stream::{Capture, reserve_mapped};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Its base64 fits the line that Vibe reads.
const MAX_FILE_BYTES: u64 = 47 << 20;
const MAX_PROBE_OUTPUT_BYTES: usize = 4096;
const MAX_READ_ERROR_BYTES: usize = 1024;

/// What a shell reports of a command that got SIGKILL.
const KILLED: i32 = 137;
/// A keeper that drops kills first, and its connection ends this much later at most.
const KEEPER_END_TIME: Duration = Duration::from_millis(500);

/// Fails unless the far shell has taken its tag, without which nothing there could be killed.
const CHECK_TAG: &str = "grep -q \"^Max file locks .* $tag \" /proc/self/limits || { \
    echo 'the far side must be 64-bit Linux, with /proc and a shell that has ulimit -x or -w' >&2; \
    exit 1; }";

/// A sandbox on another machine or in a container, reached through a command that runs `sh` there.
///
/// **It isolates nothing itself**: the far side is the boundary. That side needs Linux, `sh`, the
/// usual utilities and, for Vibe, Python.
///
/// ```no_run
/// use agent_socket::{Host, Program, RemoteSandbox};
///
/// let via = Program::new("ssh").args(["builder.example.org"]);
/// let sandbox = RemoteSandbox::builder(via, "/srv/project").start()?;
/// let host = Host::builder().sandbox(sandbox).build()?;
/// # Ok::<(), agent_socket::Error>(())
/// ```
pub struct RemoteSandbox {
    transport: Transport,
    workspace: PathBuf,
    python: String,
    env: BTreeMap<String, String>,
    keeper: Keeper,
    warnings: Vec<String>,
}

impl RemoteSandbox {
    pub(super) fn connect(
        via: Program,
        workspace: &str,
        named_python: Option<String>,
        env: BTreeMap<String, String>,
    ) -> Result<Self> {
        // Made first, so that a failure below drops it, which cleans up the far side.
        let mut sandbox = Self {
            transport: Transport::new(via)?,
            workspace: PathBuf::new(),
            python: String::new(),
            env,
            keeper: Keeper::new(),
            warnings: Vec::new(),
        };
        sandbox.workspace = sandbox.open_keeper(workspace)?;

        let found = named_python.or_else(|| python::find(&sandbox));
        sandbox.python = python::or_warn(found, &mut sandbox.warnings);
        Ok(sandbox)
    }

    /// What the owner should be told, such as a missing Python.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Makes the first connection, which checks the far side. Returns the workspace's full path.
    fn open_keeper(&self, workspace: &str) -> Result<PathBuf> {
        let probe = format!("{CHECK_TAG}; cd -- {} && pwd", quote_folder(workspace));
        let mut stdout = Capture::new(MAX_PROBE_OUTPUT_BYTES);
        let mut stderr = Capture::new(MAX_PROBE_OUTPUT_BYTES);

        let exit_code = self.keeper.open(
            &self.transport,
            &probe,
            &Call::within(CONNECT_TIME),
            &mut stdout,
            &mut stderr,
        )?;

        if exit_code != 0 {
            let stderr = stderr.into_text();
            let cause = format!(
                "cannot use the far workspace {workspace}: {}",
                stderr.trim()
            );
            return Err(Error::invalid(cause));
        }
        Ok(stdout.into_text().trim_end_matches('\n').into())
    }

    /// Runs shell text on the far side, and returns its exit code.
    fn run(
        &self,
        text: &str,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        // The shell would drop it, and run something else than was asked for.
        if text.contains('\0') {
            stderr.write_all(b"agent-socket: the command holds a NUL byte\n")?;
            return Ok(1);
        }

        let cover = self.keeper.cover(&self.transport, call)?;
        let body = Body {
            text,
            tag: self.transport.new_tag(cover.family),
            afterwards: Afterwards::Exit,
        };
        let finished = self.transport.exchange(&body, call, stdout, stderr)?;

        // If the keeper has dropped, the exit code may be its doing, and what the command left
        // running has nobody to end it.
        let wait = match finished.exit_code {
            KILLED => KEEPER_END_TIME.min(call.remaining() / 2),
            _ => Duration::ZERO,
        };
        if cover.drops_within(wait) {
            let error = Error::sandbox(
                "the connection that keeps the far side dropped, which kills the run's processes",
            );
            self.transport.kill_or_say_so(body.tag, &error)?;
            return Err(error);
        }

        finished.connection.keep();
        Ok(finished.exit_code)
    }
}

impl Sandbox for RemoteSandbox {
    fn workspace(&self) -> &Path {
        &self.workspace
    }

    fn python(&self) -> &str {
        &self.python
    }

    fn execute(
        &self,
        command: &str,
        cwd: &Path,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        let mut body = format!("cd -- {} || exit 1\n", quote(&cwd.to_string_lossy()));

        // The command gets a session of its own, if the far side has `setsid`. That is looked up
        // before the owner's variables can change the path.
        body.push_str("alone=$(command -v setsid)\n");
        for (name, value) in &self.env {
            body.push_str(&format!("export {name}={}\n", quote(value)));
        }

        body.push_str("exec $alone");
        for word in shell_argv(command) {
            body.push(' ');
            body.push_str(&quote(&word.to_string_lossy()));
        }

        self.run(&body, call, stdout, stderr)
    }

    fn read_file(&self, path: &Path, max_bytes: u64, call: &Call) -> Result<FileContent> {
        let path = quote(&path.to_string_lossy());
        // One byte more than the bound shows that the file is over it.
        let wanted_bytes = max_bytes.min(MAX_FILE_BYTES + 1);
        let body = format!(
            "[ -f {path} ] || {{ echo 'missing, or not a regular file' >&2; exit 1; }}\n\
             head -c {wanted_bytes} <{path}"
        );

        let mut content = BoundedBuffer {
            bytes: Vec::new(),
            most_bytes: wanted_bytes,
        };
        let mut stderr = Capture::new(MAX_READ_ERROR_BYTES);
        let exit_code = self.run(&body, call, &mut content, &mut stderr)?;
        if exit_code != 0 {
            return Err(Error::io(stderr.into_text().trim()));
        }

        if content.bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(Error::io("the file is larger than 47 MiB"));
        }
        Ok(content.bytes.into())
    }

    fn abort(&self) {
        self.keeper.abort();
    }

    fn secrets(&self) -> Vec<String> {
        secrets_among(&self.env)
    }

    fn close(&self) -> Result<()> {
        self.keeper.close(&self.transport)
    }

    fn describe(&self) -> Value {
        let argv = &self.transport.program.argv;
        let via: Vec<_> = argv.iter().map(|word| word.to_string_lossy()).collect();
        let variable_names: Vec<_> = self.env.keys().collect();

        json!({
            "workspace": self.workspace.to_string_lossy(),
            "python": self.python,
            "via": via,
            "env": variable_names,
        })
    }
}

impl Drop for RemoteSandbox {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

// Without the variables, which may hold keys.
impl fmt::Debug for RemoteSandbox {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("RemoteSandbox")
            .field("via", &self.transport.program)
            .field("workspace", &self.workspace)
            .finish_non_exhaustive()
    }
}

/// Quotes a far folder, but leaves a leading `~/` for the far shell to expand.
fn quote_folder(folder: &str) -> String {
    match folder.strip_prefix("~/") {
        Some(below_home) => format!("~/{}", quote(below_home)),
        None => quote(folder),
    }
}

/// It takes only so much, however much the far side sends.
///
/// A file in memory would not do: a write past the host's `ulimit -f` brings a signal that kills.
struct BoundedBuffer {
    bytes: Vec<u8>,
    most_bytes: u64,
}

impl Write for BoundedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if (self.bytes.len() + bytes.len()) as u64 > self.most_bytes {
            return Err(io::Error::other(
                "the far side sent more than was asked for",
            ));
        }

        reserve_mapped(&mut self.bytes);
        self.bytes.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
