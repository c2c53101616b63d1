//! An agent's program, and what it is asked to do.

#[cfg(feature = "agents")]
use crate::agents::Warn;
use crate::error::{Error, Result};
#[cfg(feature = "agents")]
use crate::journal::AskedBy;
use crate::process::Program;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

const HOW_TO_INSTALL_VIBE: &str = "install Vibe with `uv tool install mistral-vibe` or \
                                   `pipx install mistral-vibe`; it needs Python 3.12+";
#[cfg(feature = "agents")]
const HOW_TO_INSTALL_CODEX: &str =
    "install Codex with `npm install -g @openai/codex`, or name it by its path";

/// A coding agent and its task, for [`Host::run`](crate::Host::run).
///
/// Its program is looked up when the `Agent` is made, so nothing that a command puts on the path
/// later can take its place. `run` refuses a program that was not found, and a setting that this
/// kind of agent cannot follow.
///
/// ```
/// use agent_socket::{Agent, Program};
///
/// let vibe = Agent::vibe(Program::new("vibe").args(["--auto-approve"]));
/// let first = vibe.clone().prompt("Fix the tests.");
/// let second = vibe.prompt("Write the changelog.");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Agent {
    pub(super) protocol: Protocol,
    /// Resolved, or why it could not be.
    pub(super) program: Result<Program>,
    pub(super) prompt: Option<String>,
    pub(super) resume: Option<String>,
    pub(super) fork: Option<String>,
    pub(super) pin: Option<PathBuf>,
    pub(super) model: Option<String>,
    pub(super) state: Option<PathBuf>,
    pub(super) stall: Option<Duration>,
    pub(super) trace: Option<PathBuf>,
    pub(super) inherit_stdio: bool,
    /// Whether Vibe is to name its conversation, though its prompt is among its arguments.
    pub(super) wants_export: bool,
    pub(super) idle: Option<Duration>,
    /// Whom the journal names for its prompts.
    #[cfg(feature = "agents")]
    pub(super) by: AskedBy,
    /// Whether an editor on our stdio is its client, and if so where warnings go.
    #[cfg(feature = "agents")]
    pub(super) editor: Option<Warn>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Protocol {
    Vibe,
    #[cfg(feature = "agents")]
    Codex,
    #[cfg(feature = "agents")]
    Acp,
}

impl Agent {
    /// Vibe, or any program that speaks its protocol. It runs outside the sandbox, and sends its
    /// work to a private socket.
    ///
    /// The socket's path replaces `{socket}` in the program's arguments. If none has that,
    /// `--agent-socket PATH` is added. Give Vibe `--auto-approve`, or it denies most commands
    /// before they reach the host.
    pub fn vibe(program: Program) -> Self {
        let is_vibe_itself = Path::new(&program.argv[0]).ends_with("vibe");

        let mut program = resolved(program);
        if is_vibe_itself {
            program = program.map_err(|error| error.help(HOW_TO_INSTALL_VIBE));
        }
        Self::new(Protocol::Vibe, program)
    }

    /// Codex. It runs outside the sandbox with your login, and its executor runs inside. It needs
    /// the feature `agents`, a prompt, and a sandbox that was built with
    /// [`agent`](crate::LocalSandboxBuilder::agent).
    ///
    /// The program's options, such as `-c KEY=VALUE`, go to `codex app-server`.
    #[cfg(feature = "agents")]
    pub fn codex(program: Program) -> Self {
        let program = resolved(program).map_err(|error| error.help(HOW_TO_INSTALL_CODEX));
        Self::new(Protocol::Codex, program)
    }

    /// An agent that speaks the Agent Client Protocol, such as `opencode acp`. It needs the feature
    /// `agents`, a prompt, and a sandbox that was built with
    /// [`agent`](crate::LocalSandboxBuilder::agent).
    ///
    /// It runs wholly in the sandbox, in the workspace. It has the sandbox's variables, the
    /// program's own and `AGENT_SOCKET_SHIM`, and none of this process's.
    #[cfg(feature = "agents")]
    pub fn acp(program: Program) -> Self {
        Self::new(Protocol::Acp, resolved(program))
    }

    fn new(protocol: Protocol, program: Result<Program>) -> Self {
        Self {
            protocol,
            program,
            prompt: None,
            resume: None,
            fork: None,
            pin: None,
            model: None,
            state: None,
            stall: None,
            trace: None,
            inherit_stdio: false,
            wants_export: false,
            idle: None,
            #[cfg(feature = "agents")]
            by: AskedBy::Embedder,
            #[cfg(feature = "agents")]
            editor: None,
        }
    }

    /// The task.
    ///
    /// Vibe gets it with `-p`, and a private `--output-dir` from which the report has its tokens
    /// and conversation. Without a prompt, Vibe gets neither option.
    pub fn prompt(mut self, text: impl Into<String>) -> Self {
        self.prompt = Some(text.into());
        self
    }

    /// Continues the [conversation](crate::Report::conversation) of an earlier run.
    pub fn resume(mut self, id: impl Into<String>) -> Self {
        self.resume = Some(id.into());
        self
    }

    /// Begins with a copy of that [conversation](crate::Report::conversation), which stays as it
    /// is. It is for Codex and ACP agents, and excludes [`resume`](Self::resume).
    #[cfg(feature = "agents")]
    pub fn fork(mut self, id: impl Into<String>) -> Self {
        self.fork = Some(id.into());
        self
    }

    /// Starts Codex or an ACP agent only if every file in this listing of `sha256sum`'s is as
    /// listed. The listing must include the agent's program, with links followed.
    ///
    /// It is refused if commands could change the listing or any of those files.
    #[cfg(feature = "agents")]
    pub fn pin(mut self, listing: impl Into<PathBuf>) -> Self {
        self.pin = Some(listing.into());
        self
    }

    /// The model, for Vibe and Codex. An ACP agent takes it from its own config.
    ///
    /// For Vibe it is an alias in Vibe's config. Vibe takes its default model for one that it does
    /// not know, and keeps a conversation's model, so this is refused with `resume`.
    pub fn model(mut self, name: impl Into<String>) -> Self {
        self.model = Some(name.into());
        self
    }

    /// The folder in which the agent's state lasts between runs. It is made if it is missing.
    ///
    /// It is an ACP agent's home, and Vibe's `VIBE_HOME`. For Codex it holds the home that links to
    /// your own. By default Vibe has its usual folder, and the others one below
    /// `~/.local/state/agent-socket`.
    pub fn state(mut self, dir: impl Into<PathBuf>) -> Self {
        self.state = Some(dir.into());
        self
    }

    /// How long Codex or an ACP agent may be silent before its run fails. The default is 900 s.
    /// Its waits for your tools and approvals do not count.
    pub fn stall(mut self, time: Duration) -> Self {
        self.stall = Some(time);
        self
    }

    /// Closes a [`Conversation`](crate::Conversation) that has gone this long without a turn.
    #[cfg(feature = "agents")]
    pub fn idle(mut self, time: Duration) -> Self {
        self.idle = Some(time);
        self
    }

    #[cfg(any(feature = "codex", feature = "acp"))]
    pub(crate) fn for_command(mut self) -> Self {
        self.by = AskedBy::Command;
        self
    }

    #[cfg(feature = "cli")]
    pub(crate) fn wanting_export(mut self, wants: bool) -> Self {
        self.wants_export = wants;
        self
    }

    /// Has an editor on this process's stdio prompt it. A run then lasts until that input ends.
    #[cfg(feature = "acp")]
    pub(crate) fn for_editor(mut self, warn: Warn) -> Self {
        self.editor = Some(warn);
        self
    }

    /// Appends every line that is exchanged with Codex or an ACP agent to this file, contents
    /// included. The file is hidden from the sandbox.
    pub fn trace(mut self, path: impl Into<PathBuf>) -> Self {
        self.trace = Some(path.into());
        self
    }

    /// Gives Vibe this process's stdin, stdout and stderr. The report then has no answer.
    ///
    /// By default its stdin is empty, its stdout is the answer, and its stderr is quoted if it
    /// fails.
    pub fn inherit_stdio(mut self, inherit: bool) -> Self {
        self.inherit_stdio = inherit;
        self
    }

    /// Refuses a setting that would otherwise be ignored.
    pub(super) fn check_settings(&self) -> Result<()> {
        if self.fork.is_some() && self.resume.is_some() {
            return Err(Error::invalid("`fork` and `resume` exclude each other"));
        }

        let (name, unusable): (_, &[_]) = match self.protocol {
            Protocol::Vibe => (
                "Vibe",
                &[
                    ("stall", self.stall.is_some()),
                    ("trace", self.trace.is_some()),
                    ("idle", self.idle.is_some()),
                    ("fork", self.fork.is_some()),
                    ("pin", self.pin.is_some()),
                ],
            ),
            #[cfg(feature = "agents")]
            Protocol::Codex => ("Codex", &[("inherit_stdio", self.inherit_stdio)]),
            #[cfg(feature = "agents")]
            Protocol::Acp => (
                "an ACP agent",
                &[
                    ("inherit_stdio", self.inherit_stdio),
                    ("model", self.model.is_some()),
                ],
            ),
        };

        match unusable.iter().find(|(_, is_set)| *is_set) {
            Some((setting, _)) => Err(Error::invalid(format!(
                "the setting `{setting}` cannot be used with {name}"
            ))),
            None => Ok(()),
        }
    }
}

fn resolved(mut program: Program) -> Result<Program> {
    program.resolve()?;
    Ok(program)
}

// Without the prompt, which may be long or private.
impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Agent")
            .field("protocol", &self.protocol)
            .field("program", &self.program)
            .finish_non_exhaustive()
    }
}
