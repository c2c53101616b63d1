//! Putting a host together. Every check happens in `build`.

use super::gate::{Gate, Offer, Policy};
use super::handle::Host;
use super::limits::Limits;
use super::path_pattern::Files;
use super::rules::{Rule, Rules};
use super::run::Run;
use crate::action::{Action, ActionKind, Decision};
use crate::error::{Context, Error, Result};
use crate::journal::{Hider, Journal, JournalFile, Keeper, Listener, OnRecord, Open, Record};
use crate::process::Program;
use crate::sandbox::{
    LocalHandle, LocalSandbox, MIN_SECRET_BYTES, RemoteSandbox, Sandbox, secrets_among,
};
use crate::tools::{Declared, Tool, Toolbox};
use serde_json::{Value, json};
use std::any::Any;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

impl Host {
    /// Starts describing a host.
    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }
}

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
    warnings: Vec<String>,
}

impl HostBuilder {
    /// Where the agent's shell and file work runs. Without one, **it runs unconfined on the agent's
    /// own machine**, and only the tools are served.
    pub fn sandbox(mut self, sandbox: impl Sandbox) -> Self {
        self.secrets.extend(sandbox.secrets());
        self = self.warn(warnings_of(&sandbox));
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

    /// Adds a rule for shell, read, write or tool actions. In `pattern`, `*` is any text and `?`
    /// any character. The first rule that matches decides, and what none matches is allowed.
    ///
    /// A path that ends in `/` matches all below it, and `~` is your home. In a local sandbox, a
    /// path that is named through a link matches by its real name too.
    ///
    /// Rules are a guard rail. The boundary is the sandbox's isolation.
    pub fn rule(mut self, on: ActionKind, pattern: impl Into<String>, then: Decision) -> Self {
        self.rules.push(Rule {
            on,
            pattern: pattern.into(),
            then,
        });
        self
    }

    /// Decides on every action that the rules do not deny; the stricter answer holds. It runs on a
    /// worker of the short lane, so it should be quick. A panic, or an action that could not be
    /// decoded for it, is a denial.
    ///
    /// With several policies, all decide and the strictest answer holds.
    pub fn policy(mut self, policy: impl Fn(&Action) -> Decision + Send + Sync + 'static) -> Self {
        self.policy = Some(match self.policy.take() {
            Some(earlier) => Arc::new(move |action| earlier(action).or_stricter(policy(action))),
            None => Arc::new(policy),
        });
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
    /// that falls a second behind 256 records, or 16 MiB of them, misses some, which shows as a gap
    /// in `seq`.
    pub fn on_record(mut self, hear: impl FnMut(&Value) + Send + 'static) -> Self {
        self.on_record = Some(Box::new(hear));
        self
    }

    /// A value of eight bytes or more to blank in records. Configured variables are blanked
    /// already.
    pub fn secret(mut self, value: impl Into<String>) -> Self {
        let value = value.into();
        if value.len() >= MIN_SECRET_BYTES {
            self.secrets.push(value);
        }
        self
    }

    /// Adds to [`Host::warnings`] those that it does not have yet.
    pub(crate) fn warn(mut self, warnings: &[String]) -> Self {
        for warning in warnings {
            if !self.warnings.contains(warning) {
                self.warnings.push(warning.clone());
            }
        }
        self
    }

    /// Those of [`Host::warnings`] that are known before the host is built.
    #[cfg(feature = "cli")]
    pub(crate) fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Checks everything, starts the MCP servers and opens the journal.
    pub fn build(mut self) -> Result<Host> {
        self.check()?;

        // A back end is the embedder's code. It is asked here, once, and never by a connection.
        let local = self.sandbox.as_deref().and_then(Sandbox::local);
        let local = local.map(|local| local.handle().clone());
        let offer = Offer {
            workspace: self
                .sandbox
                .as_ref()
                .map(|sandbox| sandbox.workspace().into()),
            python: self.sandbox.as_ref().map(|sandbox| sandbox.python().into()),
            instructions: self.instructions.take(),
        };

        self.rules.spell_out_paths(match local {
            Some(_) => Files::Ours,
            None => Files::Elsewhere,
        });

        let tools = self.start_tools(local.as_ref())?;
        self.warnings.extend(self.rules.unmatched_by(tools.all()));

        let journal = self.open_journal(local.as_ref())?;
        self.record_start(&journal, &tools)?;

        let run = Run::new(self.sandbox, local.clone(), tools, journal, self.limits)?;
        let gate = Gate::new(run, self.rules, self.policy, local, offer);
        let host = Host::new(gate, self.warnings);

        // From here on a failure drops the host, which records the run's end.
        let run = host.gate().run();
        if let Some(local) = host.gate().local() {
            run.record_network_refusals(local);
        }
        run.watch_time_budget()?;
        Ok(host)
    }

    fn check(&self) -> Result<()> {
        self.limits.check()?;

        if self
            .rules
            .has_any_on(&[ActionKind::Unknown, ActionKind::Housekeeping])
        {
            return Err(Error::invalid(
                "a rule is on shell, read, write or tool actions",
            ));
        }

        match &self.sandbox {
            Some(sandbox) => check_workspace(sandbox.workspace()),
            None => self.check_tools_only(),
        }
    }

    fn check_tools_only(&self) -> Result<()> {
        if self.tools.tools.is_empty() && self.tools.servers.is_empty() {
            return Err(Error::invalid("there is nothing to serve")
                .help("give the host a sandbox (a workspace), a tool, or both"));
        }

        if self
            .rules
            .has_any_on(&[ActionKind::Shell, ActionKind::Read, ActionKind::Write])
        {
            return Err(Error::invalid(
                "shell, read and write rules cannot be enforced without a sandbox, \
                 because that work never reaches us",
            ));
        }
        Ok(())
    }

    fn start_tools(&mut self, local: Option<&LocalHandle>) -> Result<Toolbox> {
        // Collected before `secure` adds variables of our own, which are no secrets.
        for program in self.tools.programs() {
            self.secrets.extend(secrets_among(&program.env));
        }

        let secure = |program: &mut Program| match local {
            Some(local) => local.secure(program),
            None => Ok(()),
        };
        Toolbox::start(mem::take(&mut self.tools), self.limits.output, &secure)
    }

    fn open_journal(&mut self, local: Option<&LocalHandle>) -> Result<Journal> {
        let mut keeper = None;
        if let Some(path) = &self.journal {
            let opened = Keeper::open(path, self.journal_sync, local.map(hidden_from))
                .context(format_args!("cannot use the journal {}", path.display()))?;
            let workspace = self.sandbox.as_deref().map(Sandbox::workspace);
            keeper = Some(opened.with_workspace(workspace));
        }

        let listener = self.on_record.take().map(Listener::start).transpose()?;
        let secrets = mem::take(&mut self.secrets);
        Ok(Journal::new(keeper, listener, secrets).with_contents(self.journal_contents))
    }

    fn record_start(&self, journal: &Journal, tools: &Toolbox) -> Result<()> {
        if !journal.is_wanted() {
            return Ok(());
        }

        let tool_names: Vec<_> = tools.all().iter().map(Tool::full_name).collect();
        let start = Record::Start {
            version: env!("CARGO_PKG_VERSION"),
            pid: std::process::id(),
            policy: json!({
                "sandbox": self.sandbox.as_deref().map(Sandbox::describe),
                "tools": tool_names,
                "rules": self.rules.describe(),
                "policyClosure": self.policy.is_some(),
                "limits": self.limits.describe(),
                "journalSync": self.journal_sync,
                "journalContents": self.journal_contents,
            }),
        };
        journal.write(&start, 0).context("cannot write the journal")
    }
}

/// The trait has no method for them, since only our own back ends warn.
fn warnings_of(sandbox: &dyn Sandbox) -> &[String] {
    let any: &dyn Any = sandbox;
    if let Some(boxed) = any.downcast_ref::<Box<dyn Sandbox>>() {
        return warnings_of(boxed.as_ref());
    }
    if let Some(remote) = any.downcast_ref::<RemoteSandbox>() {
        return remote.warnings();
    }
    sandbox.local().map_or(&[], LocalSandbox::warnings)
}

fn hidden_from(local: &LocalHandle) -> Box<dyn Hider> {
    Box::new(HiddenFrom(local.clone()))
}

struct HiddenFrom(LocalHandle);

impl Hider for HiddenFrom {
    fn open_hidden(&self, path: &Path, open: Open) -> Result<JournalFile> {
        self.0.open_hidden(path, open)
    }

    fn hide(&self, path: &Path) -> Result<()> {
        self.0.hide(path)
    }

    fn shows_new_file(&self, path: &Path) -> bool {
        self.0.shows_new_file(path)
    }
}

/// The agent is told the path in JSON, and joins its own paths to it.
fn check_workspace(path: &Path) -> Result<()> {
    if path.is_absolute() && path.to_str().is_some() {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the workspace {} must be an absolute path in UTF-8",
        path.display()
    )))
}

impl std::fmt::Debug for HostBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("HostBuilder").finish_non_exhaustive()
    }
}
