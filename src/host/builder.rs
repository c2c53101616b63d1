//! Putting a host together. Every check happens in `build`.

use super::pool::Workers;
use super::rules::Rules;
use super::{CloseOnDrop, Core, Host, Limits, Policy};
use crate::action::{Action, ActionKind, Decision};
use crate::error::{Context, Error, Result};
use crate::journal::{Journal, JournalFile, Listener};
use crate::process::Program;
use crate::sandbox::{LocalSandbox, Sandbox};
use crate::sys::fd::Event;
use crate::tools::{Declared, Tool, Toolbox};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

type OnRecord = Box<dyn FnMut(&Value) + Send>;

/// Describes a [`Host`]. It needs a sandbox, a tool, or both.
///
/// ```
/// use agent_socket::{ActionKind, Decision, Host, LocalSandbox};
///
/// # let project = tempfile::tempdir()?;
/// # if LocalSandbox::builder(&project).start().is_err() && std::env::var("CI").is_err() {
/// #     return Ok(eprintln!("SKIPPED: it needs full isolation"));
/// # }
/// let host = Host::builder()
///     .sandbox(LocalSandbox::builder(&project).start()?)
///     .journal(project.path().join("run.jsonl")) // hidden from the sandbox
///     .rule(ActionKind::Shell, "git push*", Decision::deny("Only the owner pushes."))
///     .policy(|action| if action.is_write() { Decision::ask() } else { Decision::allow() })
///     .on_record(|record| eprintln!("{record}"))
///     .build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct HostBuilder {
    sandbox: Option<Box<dyn Sandbox>>,
    tools: Declared,
    instructions: Option<String>,
    limits: Limits,
    rules: Rules,
    policy: Option<Policy>,
    journal: Option<PathBuf>,
    journal_sync: bool,
    journal_contents: bool,
    on_record: Option<OnRecord>,
    secrets: Vec<String>,
}

impl HostBuilder {
    /// Where the agent's shell and file work runs. Without one, **it runs unconfined on the agent's
    /// own machine**, and only the tools are served.
    pub fn sandbox(mut self, sandbox: impl Sandbox) -> Self {
        self.secrets.extend(sandbox.secrets());
        self.sandbox = Some(Box::new(sandbox));
        self
    }

    /// Offers a tool.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.tools.tools.push(tool);
        self
    }

    /// Offers the tools of a stdio MCP server, in the namespace `name`. `build` starts it.
    #[cfg(feature = "mcp")]
    pub fn mcp_server(
        mut self,
        name: impl Into<String>,
        program: Program,
        access: crate::tools::ModelAccess,
    ) -> Self {
        self.tools.servers.push((name.into(), program, access));
        self
    }

    /// Text for the agent's system prompt.
    pub fn instructions(mut self, text: impl Into<String>) -> Self {
        self.instructions = Some(text.into());
        self
    }

    /// Replaces the default bounds.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Adds a rule for shell, read, write or tool actions. In `pattern`, `*` is any text and `?` any
    /// character. The first rule that matches decides, and what none matches is allowed.
    ///
    /// Rules are a guard rail. The boundary is the sandbox's isolation.
    pub fn rule(mut self, on: ActionKind, pattern: impl Into<String>, then: Decision) -> Self {
        self.rules.0.push((on, pattern.into(), then));
        self
    }

    /// Decides on every action that the rules do not deny; the stricter answer holds. It runs on a
    /// worker of the short lane, so it should be quick. A panic, or an action that could not be
    /// decoded for it, is a denial.
    pub fn policy(mut self, policy: impl Fn(&Action) -> Decision + Send + Sync + 'static) -> Self {
        self.policy = Some(Box::new(policy));
        self
    }

    /// Appends the run's records to this file.
    pub fn journal(mut self, path: impl Into<PathBuf>) -> Self {
        self.journal = Some(path.into());
        self
    }

    /// Waits for each record to reach the disk, so that the journal survives a power cut.
    pub fn journal_sync(mut self, sync: bool) -> Self {
        self.journal_sync = sync;
        self
    }

    /// Also records what is written to files, tools' input, and all output.
    pub fn journal_contents(mut self, contents: bool) -> Self {
        self.journal_contents = contents;
        self
    }

    /// Hears each record, in order, on a thread of its own, with or without a journal file. One
    /// that falls a second behind 256 records misses some, which shows as a gap in `seq`.
    pub fn on_record(mut self, hear: impl FnMut(&Value) + Send + 'static) -> Self {
        self.on_record = Some(Box::new(hear));
        self
    }

    /// A value of eight bytes or more to blank in records. Configured variables are blanked already.
    pub fn secret(mut self, value: impl Into<String>) -> Self {
        self.secrets.push(value.into());
        self
    }

    /// Checks everything, starts the MCP servers and opens the journal.
    pub fn build(mut self) -> Result<Host> {
        self.check()?;
        let local = self
            .sandbox
            .as_deref()
            .and_then(Sandbox::local)
            .map(LocalSandbox::handle);
        let variables = self
            .tools
            .programs()
            .flat_map(|program| program.env.values());
        self.secrets
            .extend(variables.filter_map(|value| crate::process::secret(value)));
        let secure = |program: &mut Program| local.map_or(Ok(()), |local| local.secure(program));
        let tools = Toolbox::start(self.tools, self.limits.output, &secure)?;

        let open = |path: &Path| {
            let open = || JournalFile::open(path, self.journal_sync);
            local.map_or_else(open, |local| local.open_hidden(path, open))
        };
        let file = self.journal.as_deref().map(|path| {
            open(path).context(format_args!("cannot use the journal {}", path.display()))
        });
        let journal = Journal::new(
            file.transpose()?,
            self.on_record.map(Listener::start).transpose()?,
            self.secrets,
        );
        let policy = || {
            let sandbox = self.sandbox.as_deref().map(Sandbox::describe);
            json!({"version": env!("CARGO_PKG_VERSION"), "pid": std::process::id(), "policy": {
                "sandbox": sandbox, "tools": tools.all().iter().map(Tool::full_name).collect::<Vec<_>>(),
                "rules": self.rules.describe(), "policyClosure": self.policy.is_some(), "limits": self.limits.describe(),
                "journalSync": self.journal_sync, "journalContents": self.journal_contents,
            }})
        };
        journal
            .write("start", 2, policy)
            .context("cannot write the journal")?;

        let [long, short, tool] = self.limits.workers;
        let tool_share = if tools.all().len() > 1 {
            (tool / 2).max(1)
        } else {
            tool
        };
        let core = Arc::new(Core {
            lanes: [
                Workers::new(long, long),
                Workers::new(short, short),
                Workers::new(tool, tool_share),
            ],
            workspace: self
                .sandbox
                .as_deref()
                .map(|sandbox| sandbox.workspace().into()),
            python: self
                .sandbox
                .as_deref()
                .map(|sandbox| sandbox.python().into()),
            local: local.cloned(),
            sandbox: self.sandbox,
            tools,
            instructions: self.instructions,
            limits: self.limits,
            journal,
            ended: Event::new()?,
            journal_contents: self.journal_contents,
            rules: self.rules,
            policy: self.policy,
            started: Instant::now(),
            state: Default::default(),
            changed: Default::default(),
        });
        let host = Host {
            _last: Arc::new(CloseOnDrop(core.clone())),
            core,
        };
        host.core.begin()?;
        Ok(host)
    }

    fn check(&self) -> Result<()> {
        self.limits.check()?;
        if self
            .rules
            .0
            .iter()
            .any(|(on, ..)| matches!(on, ActionKind::Unknown | ActionKind::Housekeeping))
        {
            return Err(Error::invalid(
                "a rule is on shell, read, write or tool actions",
            ));
        }
        match self.sandbox.as_deref().map(Sandbox::workspace) {
            Some(path) if !path.is_absolute() || path.to_str().is_none() => {
                Err(Error::invalid(format!(
                    "the workspace {} must be an absolute path in UTF-8",
                    path.display()
                )))
            }
            None if self.tools.tools.is_empty() && self.tools.programs().next().is_none() => {
                Err(Error::invalid("there is nothing to serve")
                    .help("give the host a sandbox (a workspace), a tool, or both"))
            }
            None if self.rules.0.iter().any(|(on, ..)| *on != ActionKind::Tool) => {
                Err(Error::invalid(
                    "shell, read and write rules cannot be enforced without a sandbox, because that work never reaches us",
                ))
            }
            _ => Ok(()),
        }
    }
}

impl std::fmt::Debug for HostBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("HostBuilder").finish_non_exhaustive()
    }
}
