//! A sandbox at the far end of a command such as `ssh HOST` or `docker exec -i BOX`.

use crate::call::{Call, after};
use crate::error::{Context, Error, Result};
use crate::process::{Child, Program, Runner, Step, describe_exit};
use crate::sandbox::back_end::Sandbox;
use crate::sandbox::file_content::FileContent;
use crate::sandbox::python;
use crate::shell::{quote, shell_argv};
use crate::stream::Capture;
use crate::stream::{Finder, Quota, Timed};
use crate::sys::{self, fd, lock};
use crate::view::check_variable;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{self, Seek, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

const SCRIPT: &str = include_str!("remote.sh");
/// By default sshd drops connections once ten are logging in.
const HANDSHAKES: usize = 8;
/// How long the far side gets to confirm a kill.
const KILL_TIME: Duration = Duration::from_secs(4);
const CONNECT_TIME: Duration = Duration::from_secs(60);
/// Its base64 fits the line that Vibe reads.
const MAX_FILE: u64 = 47 << 20;

/// Describes a [`RemoteSandbox`].
#[must_use]
pub struct RemoteSandboxBuilder {
    via: Program,
    workspace: String,
    python: Option<String>,
    env: BTreeMap<String, String>,
}

impl RemoteSandboxBuilder {
    /// The far interpreter for Vibe's helper. The default is the first Python 3.11+ there.
    pub fn python(self, python: impl Into<String>) -> Self {
        Self {
            python: Some(python.into()),
            ..self
        }
    }

    /// Adds a variable to the far side's own. The journal treats its value as a secret.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Connects, and checks that the workspace exists and that far processes can be killed.
    pub fn start(mut self) -> Result<RemoteSandbox> {
        self.env
            .iter()
            .try_for_each(|(name, value)| check_variable(name.as_ref(), value.as_ref()))?;
        if let Some(name) = self.env.keys().find(|name| !is_shell_name(name)) {
            return Err(Error::invalid(format!(
                "the variable {name:?} cannot be set by a far shell"
            )));
        }
        self.via.resolve().context("cannot use the transport")?;
        let mut sandbox = RemoteSandbox {
            runner: Runner::unconfined()?,
            via: self.via.args(["sh"]),
            workspace: PathBuf::new(),
            python: String::new(),
            env: self.env,
            family: 10_000_000 + sys::random()? % 90_000_000,
            calls: AtomicU64::new(0),
            handshakes: Quota::new(HANDSHAKES),
            keeper: Mutex::new(None),
            warnings: Vec::new(),
        };
        let folder = self.workspace.strip_prefix("~/").map_or_else(
            || quote(&self.workspace),
            |rest| format!("~/{}", quote(rest)),
        );
        let untagged =
            "the far side must be 64-bit Linux, with /proc and a shell that has ulimit -x or -w";
        let probe = format!(
            "grep -q \"^Max file locks .* $tag \" /proc/self/limits || {{ echo '{untagged}' >&2; exit 1; }}; cd -- {folder} && pwd"
        );
        let [mut stdout, mut stderr] = [4096; 2].map(Capture::new);
        let (code, child, lifeline) = sandbox.exchange(
            &probe,
            &sandbox.sweep_after_lifeline(),
            &Call::within(CONNECT_TIME),
            &mut stdout,
            &mut stderr,
        )?;
        *lock(&sandbox.keeper) = Some((child, lifeline));
        if code != 0 {
            return Err(Error::invalid(format!(
                "cannot use the far workspace {}: {}",
                self.workspace,
                stderr.into_text().trim()
            )));
        }
        sandbox.workspace = stdout.into_text().trim_end_matches('\n').into();
        let python = self.python.or_else(|| python::find(&sandbox));
        sandbox.python = python::or_warn(python, &mut sandbox.warnings);
        Ok(sandbox)
    }
}

/// Whether `export` takes it as a variable's name.
fn is_shell_name(name: &str) -> bool {
    let starts_with_digit = name.starts_with(|first: char| first.is_ascii_digit());
    let is_word = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_word && !starts_with_digit
}

/// A sandbox on another machine or in a container, reached through a command that runs `sh` there.
///
/// **It isolates nothing itself**: the far side is the boundary. That side needs Linux, `sh`, the
/// usual utilities and, for Vibe, Python.
///
/// ```no_run
/// use agent_socket::{Host, Program, RemoteSandbox};
///
/// let sandbox = RemoteSandbox::builder(Program::new("ssh").args(["builder"]), "/srv/project").start()?;
/// let host = Host::builder().sandbox(sandbox).build()?;
/// # Ok::<(), agent_socket::Error>(())
/// ```
pub struct RemoteSandbox {
    runner: Arc<Runner>,
    via: Program,
    workspace: PathBuf,
    python: String,
    env: BTreeMap<String, String>,
    /// The first eight digits of every far tag.
    family: u64,
    calls: AtomicU64,
    handshakes: Arc<Quota>,
    /// A connection that stays open. However it ends, its far end then kills all our processes.
    keeper: Mutex<Option<(Child, UnixStream)>>,
    warnings: Vec<String>,
}

impl RemoteSandbox {
    /// Starts describing a sandbox whose commands run through `via`, in the far folder `workspace`.
    pub fn builder(via: Program, workspace: impl Into<String>) -> RemoteSandboxBuilder {
        RemoteSandboxBuilder {
            via,
            workspace: workspace.into(),
            python: None,
            env: BTreeMap::new(),
        }
    }

    /// What the owner should be told, such as a missing Python.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn sweep_after_lifeline(&self) -> String {
        format!(
            "trap '' HUP PIPE; read -r _ <&3; slay '{}[0-9]{{8}}' >/dev/null 2>&1",
            self.family
        )
    }

    /// Runs `body` over a new connection, and then `afterwards`. Returns the body's exit code with
    /// the connection, which is still open. An error of kind `Sandbox` is the transport's.
    fn exchange(
        &self,
        body: &str,
        afterwards: &str,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<(i32, Child, UnixStream)> {
        let mut handshake = Some(
            self.handshakes
                .take(1, call.deadline())
                .filter(|_| !call.is_cancelled())
                .ok_or_else(|| Error::sandbox("no connection in time"))?,
        );
        let mark = format!("=agent-socket-{:016x}=", sys::random()?);
        let tag = format!(
            "{}{:08}",
            self.family,
            self.calls.fetch_add(1, Ordering::Relaxed) % 100_000_000
        );
        let (mut child, lifeline) = self.runner.attach(&self.via.job())?;
        let script = format!(
            "{{ mark={mark} tag={tag}\nbody() {{\n{body}\n}}\n{SCRIPT}{afterwards}\nexit 0\n}}\n"
        );
        // If this fails the transport has ended, and its own words say why.
        let _ = Timed::new(&lifeline, after(CONNECT_TIME).min(call.deadline()))
            .write_all(script.as_bytes());

        let (mut out, mut err) = (Marked::new(&mark, stdout), Marked::new(&mark, stderr));
        let (mut buffer, mut killing) = ([0; 32 << 10], None);
        loop {
            match child.step(&mut buffer, killing.as_ref().unwrap_or(call)) {
                Ok(Step::Stdout(count)) => out.take(&buffer[..count])?,
                Ok(Step::Stderr(count)) => err.take(&buffer[..count])?,
                Ok(Step::Exited(status)) => {
                    let name = self.via.argv[0].to_string_lossy();
                    return Err(Error::sandbox(format!(
                        "the transport {name} broke: {}",
                        describe_exit(status, &err.outside.into_text())
                    )));
                }
                Err(_) if killing.is_none() && call.is_cancelled() => {
                    lifeline.shutdown(std::net::Shutdown::Write)?;
                    killing = Some(Call::within(KILL_TIME));
                }
                Err(error) => {
                    return Err(Error::sandbox(format!(
                        "the transport does not answer: {error}"
                    )));
                }
            }
            handshake.take_if(|_| out.marks > 0);
            if let (Some(code), 2) = (out.status(), err.marks) {
                return if killing.is_some() {
                    Err(Error::sandbox("the far side was too slow"))
                } else {
                    Ok((code, child, lifeline))
                };
            }
        }
    }

    fn run(
        &self,
        body: &str,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        // The shell would drop it, and run something else than was asked for.
        if body.contains('\0') {
            return stderr
                .write_all(b"agent-socket: the command holds a NUL byte\n")
                .map(|()| 1)
                .map_err(Error::from);
        }
        self.exchange(body, "", call, stdout, stderr)
            .map(|(code, child, _)| (child.keep(), code).1)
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
        let exports: String = self
            .env
            .iter()
            .map(|(name, value)| format!("export {name}={}\n", quote(value)))
            .collect();
        let argv: Vec<_> = shell_argv(command)
            .iter()
            .map(|word| quote(&word.to_string_lossy()))
            .collect();
        let cwd = quote(&cwd.to_string_lossy());
        self.run(
            &format!(
                "cd -- {cwd} || exit 1\nalone=$(command -v setsid)\n{exports}exec $alone {}",
                argv.join(" ")
            ),
            call,
            stdout,
            stderr,
        )
    }

    fn read_file(&self, path: &Path, max_bytes: u64, call: &Call) -> Result<FileContent> {
        let (path, most) = (quote(&path.to_string_lossy()), max_bytes.min(MAX_FILE + 1));
        let (mut content, mut stderr) = (Bounded(fd::memory_file(&[])?, most), Capture::new(1024));
        let body = format!(
            "[ -f {path} ] || {{ echo 'missing, or not a regular file' >&2; exit 1; }}\nhead -c {most} <{path}"
        );
        match self.run(&body, call, &mut content, &mut stderr)? {
            0 if content.0.stream_position()? > MAX_FILE => {
                Err(Error::io("the file is larger than 47 MiB"))
            }
            0 => Ok(content.0.rewind().map(|()| content.0.into())?),
            _ => Err(Error::io(stderr.into_text().trim())),
        }
    }

    fn abort(&self) {
        let _ = lock(&self.keeper)
            .as_ref()
            .map(|(_, lifeline)| lifeline.shutdown(std::net::Shutdown::Write));
    }

    fn secrets(&self) -> Vec<String> {
        self.env
            .values()
            .filter_map(|value| crate::process::secret(value.as_ref()))
            .collect()
    }

    fn close(&self) -> Result<()> {
        let Some(keeper) = lock(&self.keeper).take() else {
            return Ok(());
        };
        let sweep = |(mut child, lifeline): (Child, UnixStream)| {
            let _ = lifeline.shutdown(std::net::Shutdown::Write);
            let status = child.pump(&Call::within(KILL_TIME), &mut io::sink(), &mut io::sink())?;
            if status == 0 {
                Ok(())
            } else {
                Err(Error::sandbox(describe_exit(status, "")))
            }
        };
        let swept = sweep(keeper).or_else(|_| {
            let fresh = self.exchange(
                ":",
                &self.sweep_after_lifeline(),
                &Call::within(KILL_TIME),
                &mut io::sink(),
                &mut io::sink(),
            )?;
            sweep((fresh.1, fresh.2))
        });
        self.runner
            .close()
            .and(swept.context("far processes may be left"))
    }

    fn describe(&self) -> Value {
        let via: Vec<_> = self
            .via
            .argv
            .iter()
            .map(|word| word.to_string_lossy())
            .collect();
        json!({"workspace": self.workspace.to_string_lossy(), "python": self.python, "via": via, "env": self.env.keys().collect::<Vec<_>>()})
    }
}

impl Drop for RemoteSandbox {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

impl std::fmt::Debug for RemoteSandbox {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("RemoteSandbox")
            .field("via", &self.via)
            .field("workspace", &self.workspace)
            .finish_non_exhaustive()
    }
}

impl std::fmt::Debug for RemoteSandboxBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("RemoteSandboxBuilder")
            .field("via", &self.via)
            .finish_non_exhaustive()
    }
}

/// A file that takes so many bytes more, however many the far side sends.
struct Bounded(std::fs::File, u64);

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1 = self
            .1
            .checked_sub(bytes.len() as u64)
            .ok_or_else(|| io::Error::other("the far side sent more than was asked for"))?;
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Passes on what comes between two marks. Banners come before them, and the exit code after.
struct Marked<'a> {
    mark: Finder<'a>,
    to: &'a mut dyn Write,
    marks: u8,
    outside: Capture,
}

impl<'a> Marked<'a> {
    fn new(mark: &'a str, to: &'a mut dyn Write) -> Self {
        Self {
            mark: Finder::new(mark.as_bytes()),
            to,
            marks: 0,
            outside: Capture::new(4096),
        }
    }

    fn take(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.mark.held.extend(bytes);
        while self.marks < 2 {
            let (before, found) = self.mark.next();
            if self.marks == 0 {
                self.outside.write_all(&before)
            } else {
                self.to.write_all(&before)
            }?;
            if !found {
                return Ok(());
            }
            self.marks += 1;
        }
        self.mark.held.truncate(16);
        Ok(())
    }

    fn status(&self) -> Option<i32> {
        let end = self
            .mark
            .held
            .iter()
            .position(|&byte| byte == b'\n')
            .filter(|_| self.marks == 2)?;
        str::from_utf8(&self.mark.held[..end]).ok()?.parse().ok()
    }
}
