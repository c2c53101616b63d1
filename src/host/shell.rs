//! The owner's own commands.

use super::calls::{Execution, LiveOutput, Stopped};
use super::handle::Host;
use super::lane::Lane;
use super::request::CallRequest;
use crate::action::{Action, ActionKind, Via};
use crate::error::{Error, ErrorKind, Result};
use crate::outcome::CallError;
use crate::output::Output;
use crate::process::exit_code;
use crate::stream::{Input, InputKind};
use crate::sys::signal::SIGKILL;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Duration;

impl Host {
    /// Runs a shell command in the workspace, through the same rules, budget and journal as the
    /// agent's. A non-zero exit is a result, not an error. [`shell`](Self::shell) has more options.
    pub fn execute(&self, command: &str, timeout: Duration) -> Result<Output> {
        let action = Action::by_route(ActionKind::Shell, Via::Owner, command);
        Shell::new(self, action).timeout(timeout).output()
    }

    /// Describes a shell line that is to run like one of the agent's: the rules and the policies
    /// decide on it, and the budget counts it.
    pub fn shell(&self, line: impl Into<String>) -> Shell {
        Shell::new(self, Action::by_route(ActionKind::Shell, Via::Exec, line))
    }

    /// Like [`shell`](Self::shell), for a program and its arguments. The rules also judge a line
    /// that these hand to a shell.
    #[cfg(feature = "cli")]
    pub(crate) fn shell_of_words(&self, words: &[&str]) -> Shell {
        Shell::new(self, crate::command_words::as_given(Via::Exec, words))
    }

    /// Fails, with the cause, unless commands can read this file. It is not a call.
    #[cfg(feature = "cli")]
    pub(crate) fn check_readable(&self, file: &std::path::Path) -> Result<()> {
        self.gate().check_readable(file)
    }

    /// Describes a shell line with which you look at the agent's work. No rule, policy or budget
    /// applies, and it works after an abort too, until the host is shut down.
    ///
    /// It is confined and journalled like any command. It shares the agent's sandbox, so do not
    /// trust what it prints.
    pub fn inspect(&self, line: impl Into<String>) -> Shell {
        let action = Action::by_route(ActionKind::Shell, Via::Inspect, line);
        Shell {
            is_inspection: true,
            ..Shell::new(self, action)
        }
    }
}

/// A POSIX `sh` line for the sandbox, from [`Host::shell`] or [`Host::inspect`]. It runs in the
/// workspace, with empty stdin, when you call [`output`](Self::output).
///
/// ```
/// use agent_socket::{Host, LocalSandbox};
/// use std::time::Duration;
///
/// # let project = tempfile::tempdir()?;
/// # if LocalSandbox::builder(&project).start().is_err() && std::env::var("CI").is_err() {
/// #     return Ok(eprintln!("SKIPPED: it needs full isolation"));
/// # }
/// let host = Host::builder().sandbox(LocalSandbox::builder(&project).start()?).build()?;
/// host.shell("echo draft > notes.txt").output()?;
/// host.abort("that will do");
///
/// let notes = host
///     .inspect("cat notes.txt")
///     .timeout(Duration::from_secs(30))
///     .stdout(std::io::stdout())
///     .output()?;
/// assert_eq!(notes.stdout(), "draft\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing runs until `output` is called"]
pub struct Shell {
    host: Host,
    action: Action,
    is_inspection: bool,
    timeout: Duration,
    live: LiveOutput,
    input: Option<Input>,
    /// Where it starts, if not at the workspace's top.
    folder: Option<PathBuf>,
}

impl Shell {
    fn new(host: &Host, action: Action) -> Self {
        Self {
            host: host.clone(),
            action,
            is_inspection: false,
            timeout: Duration::MAX,
            live: LiveOutput::default(),
            input: None,
            folder: None,
        }
    }

    /// How long it may take, with its waits for an approval and a worker. The default, and the
    /// most, is [`Limits::command_time`](crate::Limits::command_time).
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Copies all of the command's stdout to `writer` as it comes, byte for byte. The [`Output`]
    /// has it too.
    ///
    /// A slow writer slows the command, and one that fails stops it.
    pub fn stdout(mut self, writer: impl Write + Send + 'static) -> Self {
        self.live.stdout = Some(Box::new(writer));
        self
    }

    /// As [`stdout`](Self::stdout), for the command's stderr.
    pub fn stderr(mut self, writer: impl Write + Send + 'static) -> Self {
        self.live.stderr = Some(Box::new(writer));
        self
    }

    /// Gives the command a pipe or a terminal to read. On a terminal it has no time limit.
    #[cfg(feature = "cli")]
    pub(crate) fn input(mut self, input: Input) -> Self {
        self.input = Some(input);
        self
    }

    /// With `None` it starts at the workspace's top.
    #[cfg(feature = "cli")]
    pub(crate) fn starting_in(mut self, folder: Option<PathBuf>) -> Self {
        self.folder = folder;
        self
    }

    /// Runs the line and waits for its exit. A non-zero exit is a result, not an error.
    ///
    /// | The error's kind | Cause |
    /// |---|---|
    /// | `Denied` | A rule, a policy or an approver refused it, or the run is draining |
    /// | `TimedOut` | Its time ran out |
    /// | `Aborted` | An abort, a shutdown or [`Host::interrupt`] |
    /// | `Io` | A live copy could not be written |
    /// | `Sandbox` | The sandbox has broken |
    /// | `Invalid` | The host has no sandbox |
    ///
    /// [`Error::output`] has what the command had printed by then.
    pub fn output(self) -> Result<Output> {
        let gate = self.host.gate();
        let Some(workspace) = gate.workspace() else {
            return Err(Error::invalid("this host has no sandbox"));
        };
        if self.input.is_some() && gate.local().is_none() {
            return Err(needs_local_sandbox());
        }

        let timeout = match self.input.as_ref().map(|input| &input.kind) {
            // A person sits at it, and ends it.
            Some(InputKind::Terminal { .. }) => self.timeout,
            Some(InputKind::Pipe) | None => self.timeout.min(gate.limits().command),
        };
        let folder = self.folder.as_deref().unwrap_or(workspace);
        let execution = Execution::new(self.action.target(), folder)
            .shown_on(self.live)
            .reading(self.input);

        // An interrupt closes the pipe, which cancels the call as an agent's hang-up does.
        let (hangup, other_end) = io::pipe().map_err(|error| {
            Error::new(ErrorKind::Denied, format!("no room to start it: {error}"))
        })?;
        let mut other_end = Some(other_end);
        let _listening = gate.on_interrupt(move |_| drop(other_end.take()));

        let mut request = CallRequest::new(self.action, Lane::Long, timeout);
        request.hangup = Some(hangup.as_fd());
        if self.is_inspection {
            request = request.into_inspection();
        }
        gate.execute(request, execution).map_err(error_of)
    }
}

/// Any other back end would run the command with an empty stdin.
pub(super) fn needs_local_sandbox() -> Error {
    Error::invalid("only a sandbox on this machine can give a command input or a terminal")
}

fn error_of(stopped: Stopped) -> Error {
    let error = match stopped.error {
        CallError::Cancelled => Error::new(ErrorKind::Aborted, "the command was interrupted"),
        error => error.into(),
    };

    let mut output = stopped.output;
    if output.stdout.is_empty() && output.stderr.is_empty() {
        return error;
    }

    // It has no code of its own, and must not pass for a success.
    output.exit_code = exit_code(-SIGKILL);
    error.with_output(output)
}

impl std::fmt::Debug for Shell {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Shell")
            .field("line", &self.action.target())
            .field("is_inspection", &self.is_inspection)
            .finish_non_exhaustive()
    }
}
