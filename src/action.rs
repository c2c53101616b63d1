//! What the model asks to do, and what the owner says to it.

use crate::call::Caller;
use crate::effect::Effect;
use serde::{Deserialize, Serialize};
use std::path::{Component, Path, PathBuf};

const AFTER_ADDED_CD: &str = " && ";

/// The kinds of [`Action`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ActionKind {
    /// A shell command, the start of a background process, or text typed into one.
    Shell,
    /// Reading a file or listing a folder with a file tool.
    Read,
    /// Writing, editing or removing a file with a file tool.
    Write,
    /// A call of one of the owner's tools.
    Tool,
    /// Something that could not be decoded. It meets the strictest of the shell, read and write
    /// rules.
    Unknown,
    /// A command wants a `host:port` that is not allowed, and the sandbox is to
    /// [ask](crate::LocalSandboxBuilder::ask_network). Only an [`Approver`](crate::Approver) sees it.
    Network,
    /// The agent program's own business, such as a poll. It meets no rule and no budget.
    #[doc(hidden)]
    Housekeeping,
}

/// The route by which an action came. It is a label for the journal: no decision depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
// Each agent that is left out of a build leaves its routes unused.
#[cfg_attr(not(feature = "agents"), allow(dead_code))]
pub(crate) enum Via {
    // The methods of Vibe's socket.
    Execute,
    #[serde(rename = "readFile")]
    ReadFile,
    #[serde(rename = "tools/call")]
    ToolsCall,

    // The tools of Vibe's helper.
    Bash,
    #[serde(rename = "process start")]
    ProcessStart,
    #[serde(rename = "process write")]
    ProcessWrite,
    #[serde(rename = "read_file")]
    ReadFileTool,
    #[serde(rename = "write_file")]
    WriteFileTool,
    Edit,

    // The methods of Codex's executor. `Host::shell` shares the first.
    Exec,
    Read,
    Open,
    Write,
    Mkdir,
    Remove,
    Copy,

    /// An ACP agent's request for permission.
    Permission,
    /// The sandbox's proxy.
    Proxy,
    /// `Host::execute`.
    Owner,
    /// `Host::inspect`.
    Inspect,
}

/// What a file tool is to do with its file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FileAccess {
    Read,
    Write,
}

/// The model's real operation, whatever wrapping it arrived in.
#[derive(Clone, Debug)]
pub struct Action {
    pub(crate) kind: ActionKind,
    pub(crate) via: Via,
    pub(crate) target: String,
    /// Shell lines that will run, where the target only shows them among other things.
    pub(crate) inner_lines: Vec<String>,
    /// The `cd FOLDER` that we have put before the line in the target, to show where it runs.
    pub(crate) added_cd: Option<String>,
    /// Housekeeping that runs code which the model can have written, to prepare for a command. If
    /// it is refused, the command does that itself.
    pub(crate) prepares_command: bool,
    pub(crate) input: Option<String>,
    pub(crate) caller: Option<Caller>,
    /// Where a command runs, if we are told.
    pub(crate) folder: Option<String>,
    pub(crate) effects: Vec<Effect>,
    /// How the agent wraps the line in the target, such as in which shell. It only tells two
    /// actions apart.
    pub(crate) wrapping: String,
    /// Whether the budget counts it.
    pub(crate) counted: bool,
}

impl Action {
    /// Makes an action to test a policy with. In a file's path, `.` and `..` are worked out, as they
    /// are in what a policy gets from the host.
    ///
    /// ```
    /// use agent_socket::{Action, ActionKind};
    ///
    /// let action = Action::new(ActionKind::Write, "/project/src/../.env");
    /// assert_eq!(action.target(), "/project/.env");
    /// ```
    pub fn new(kind: ActionKind, target: impl Into<String>) -> Self {
        let target = target.into();
        match kind {
            ActionKind::Read => Self::on_file(FileAccess::Read, Via::Owner, target.as_ref()),
            ActionKind::Write => Self::on_file(FileAccess::Write, Via::Owner, target.as_ref()),
            _ => Self::by_route(kind, Via::Owner, target),
        }
    }

    /// Gives an action of [`new`](Self::new) its [`input`](Self::input).
    #[must_use]
    pub fn with_input(mut self, json_text: impl Into<String>) -> Self {
        self.input = Some(json_text.into());
        self
    }

    pub(crate) fn by_route(kind: ActionKind, via: Via, target: impl Into<String>) -> Self {
        Self {
            kind,
            via,
            target: target.into(),
            inner_lines: Vec::new(),
            added_cd: None,
            prepares_command: false,
            input: None,
            caller: None,
            folder: None,
            effects: Vec::new(),
            wrapping: String::new(),
            counted: kind != ActionKind::Housekeeping,
        }
    }

    pub(crate) fn on_file(access: FileAccess, via: Via, path: &Path) -> Self {
        let kind = match access {
            FileAccess::Read => ActionKind::Read,
            FileAccess::Write => ActionKind::Write,
        };
        Self::by_route(kind, via, without_dots(path).to_string_lossy())
    }

    /// Shows that a shell line runs in this folder, which is quoted as for a shell.
    pub(crate) fn show_folder(&mut self, folder: &str) {
        let cd = format!("cd {folder}");
        self.target = format!("{cd}{AFTER_ADDED_CD}{}", self.target);
        self.added_cd = Some(cd);
    }

    /// The target without what [`Self::show_folder`] has added.
    pub(crate) fn own_line(&self) -> &str {
        match &self.added_cd {
            Some(cd) => &self.target[cd.len() + AFTER_ADDED_CD.len()..],
            None => &self.target,
        }
    }

    /// The action as the model wrote it. Behind our `cd`, a policy that looks at how a line begins
    /// would miss the command.
    pub(crate) fn without_added_cd(&self) -> Self {
        Self {
            target: self.own_line().into(),
            added_cd: None,
            ..self.clone()
        }
    }

    /// Which kind of action this is.
    pub fn kind(&self) -> ActionKind {
        self.kind
    }

    /// The command line, the file's path, the tool's `namespace.name`, or a server's `host:port`.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// Whether a file tool is to change a file. A shell command can do so too, and is not counted
    /// here.
    pub fn is_write(&self) -> bool {
        self.kind == ActionKind::Write
    }

    /// A tool's input, or the arguments of one of Vibe's file tools if they are under 1 MiB, as
    /// JSON.
    pub fn input(&self) -> Option<&str> {
        self.input.as_deref()
    }

    /// Who asks, if the agent said.
    pub fn caller(&self) -> Option<&Caller> {
        self.caller.as_ref()
    }
}

/// Works `.` and `..` out on the text alone, since the file system is the sandbox's and not ours.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            // A relative path keeps each `..` that leads out of its start.
            Component::ParentDir if plain.has_root() || plain.file_name().is_some() => {
                plain.pop();
            }
            part => plain.push(part),
        }
    }
    plain
}

/// What to do with an [`Action`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub(crate) verdict: Verdict,
    pub(crate) reason: Option<String>,
}

/// From the mildest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Allow,
    Ask,
    Deny,
}

impl Decision {
    /// Let it run.
    pub fn allow() -> Self {
        Self {
            verdict: Verdict::Allow,
            reason: None,
        }
    }

    /// Hold it until an [`Approver`](crate::Approver) answers. With none, it is denied.
    pub fn ask() -> Self {
        Self {
            verdict: Verdict::Ask,
            reason: None,
        }
    }

    /// Refuse it. The model reads the reason as a tool error, and the run goes on.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Deny,
            reason: Some(reason.into()),
        }
    }

    /// Of two that are as strict, this one stays, with its reason.
    pub(crate) fn or_stricter(self, other: Self) -> Self {
        if other.verdict > self.verdict {
            other
        } else {
            self
        }
    }
}
