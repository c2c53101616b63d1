//! Putting a host together. Every check happens in `build`.

use super::gate::{Gate, Offer, Policy};
use super::handle::{Control, Host};
use super::journalling::{Journalling, Surroundings};
use super::limits::Limits;
use super::network_question;
use super::path_pattern::Files;
use super::rules::{Rule, Rules};
use super::run::Run;
use crate::action::{Action, ActionKind, Decision};
use crate::error::{Context, Error, Result};
use crate::journal::{Journal, Need, NewRecord, Record};
use crate::process::Program;
use crate::sandbox::{
    LocalHandle, LocalSandbox, MIN_SECRET_BYTES, RemoteSandbox, Sandbox, paragraph, secrets_among,
};
use crate::tools::{Declared, Tool, Toolbox};
use serde_json::{Value, json};
use std::any::Any;
use std::io::Write;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

type StartControl = Box<dyn FnOnce(&Gate) -> Result<Control> + Send>;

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
    describes_sandbox: bool,
    limits: Limits,
    limits_source: LimitsSource,
    rules: Rules,
    policy: Option<Policy>,
    journalling: Journalling,
    /// `control/` sets this, since it lies above the host and cannot be named here.
    pub(crate) start_control: Option<StartControl>,
    secrets: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Default, PartialEq)]
enum LimitsSource {
    #[default]
    Embedder,
    Config,
    /// The embedder's have replaced a config's, which the config's author would not notice.
    Both,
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

    /// Adds a paragraph to the instructions, which says what commands can write, see and reach.
    #[cfg(feature = "config")]
    pub(crate) fn describe_sandbox(mut self, describes: bool) -> Self {
        self.describes_sandbox = describes;
        self
    }

    /// Replaces the default bounds. If a config has set any, `build` fails: use `Config::set`.
    pub fn limits(mut self, limits: Limits) -> Self {
        if self.limits_source == LimitsSource::Config {
            self.limits_source = LimitsSource::Both;
        }
        self.limits = limits;
        self
    }

    #[cfg_attr(not(feature = "config"), expect(dead_code))]
    pub(crate) fn limits_of_config(mut self, limits: Limits) -> Self {
        if limits.describe() != Limits::default().describe() {
            self.limits_source = LimitsSource::Config;
        }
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

    /// Appends the run's records to this file. `build` refuses one whose last link does not match
    /// under the [key](Self::journal_key).
    pub fn journal(mut self, path: impl Into<PathBuf>) -> Self {
        self.journalling.path = Some(path.into());
        self
    }

    /// Waits for each record to reach the disk, so that the journal survives a power cut.
    pub fn journal_sync(mut self, sync: bool) -> Self {
        self.journalling.sync = sync;
        self
    }

    /// Also records what is written to files, tools' input, and all output.
    pub fn journal_contents(mut self, contents: bool) -> Self {
        self.journalling.contents = contents;
        self
    }

    /// Makes each record's hash an HMAC with this key, of 32 bytes or more. Then only a holder of
    /// the key can write a chain that [verifies](crate::Records::verify). Keep it where the
    /// sandbox cannot read it.
    pub fn journal_key(mut self, key: Vec<u8>) -> Self {
        self.journalling.key = Some(key);
        self
    }

    /// Writes the journal's bytes here too, with or without a journal file. Each record is flushed
    /// before its call has any effect.
    ///
    /// An error, or a write that outlasts [`Limits::transfer_time`], aborts the run. The run waits
    /// for the sink, so the sink must not wait for the host. Of several, each gets everything.
    pub fn journal_sink(mut self, sink: impl Write + Send + 'static) -> Self {
        self.journalling.sinks.push(Box::new(sink));
        self
    }

    #[cfg(feature = "cli")]
    pub(crate) fn journal_copy(mut self, copy: crate::journal::TakeCopy) -> Self {
        self.journalling.copy = Some(copy);
        self
    }

    #[cfg(feature = "cli")]
    pub(crate) fn witness(mut self, witness: crate::journal::Witness) -> Self {
        self.journalling.witness = Some(witness);
        self
    }

    /// Has `make` make a file of ours, and keeps that from commands as the journal is kept.
    #[cfg(feature = "cli")]
    pub(crate) fn open_hidden(
        &self,
        path: &Path,
        make: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        match self.local() {
            Some(local) => local.open_hidden(path, make),
            None => make(),
        }
    }

    /// Names the run in each of its records, in up to 128 bytes. The default is 32 random
    /// hexadecimal digits.
    pub fn run_id(mut self, id: impl Into<String>) -> Self {
        self.journalling.run_id = Some(id.into());
        self
    }

    /// Hears each record, in order, on a thread of its own, with or without a journal file. Of
    /// several listeners, each hears everything.
    ///
    /// One that falls a second behind 256 records, or 16 MiB of them, misses some. The
    /// [shutdown](Host::shutdown) then fails, with their number. To miss none, use a
    /// [sink](Self::journal_sink).
    pub fn on_event(self, hear: impl FnMut(&Record) + Send + 'static) -> Self {
        self.listen(Need::Everything, hear)
    }

    /// As [`on_event`](Self::on_event), with each record as JSON.
    pub fn on_record(self, mut hear: impl FnMut(&Value) + Send + 'static) -> Self {
        self.on_event(move |record| hear(record.json()))
    }

    /// Has the listeners hear each call's output, whether the journal keeps it or not.
    #[cfg(feature = "cli")]
    pub(crate) fn tell_output(mut self, tells_output: bool) -> Self {
        self.journalling.tells_output = tells_output;
        self
    }

    pub(crate) fn listen(mut self, need: Need, hear: impl FnMut(&Record) + Send + 'static) -> Self {
        self.journalling.listeners.push((Box::new(hear), need));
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

    /// The local sandbox, if the back end is one or wraps one.
    pub(crate) fn local(&self) -> Option<&LocalHandle> {
        Some(self.sandbox.as_deref()?.local()?.handle())
    }

    /// Checks everything, starts the MCP servers and opens the journal.
    pub fn build(mut self) -> Result<Host> {
        self.check()?;

        // A back end is the embedder's code. It is asked here, once, and never by a connection.
        let local = self.local().cloned();
        let offer = Offer {
            workspace: self
                .sandbox
                .as_ref()
                .map(|sandbox| sandbox.workspace().into()),
            python: self.sandbox.as_ref().map(|sandbox| sandbox.python().into()),
            instructions: self.instructions.take(),
            paragraph: (self.describes_sandbox && self.sandbox.is_some())
                .then(|| paragraph(local.as_ref().map(LocalHandle::place))),
        };

        self.rules.spell_out_paths(match local {
            Some(_) => Files::Ours,
            None => Files::Elsewhere,
        });

        let tools = self.start_tools(local.as_ref())?;
        self.warnings.extend(self.rules.unmatched_by(tools.all()));

        let policy = self.describe(&tools);
        let journal = self.open_journal(local.as_ref())?;
        record_start(&journal, policy, &self.warnings)?;

        let run = Run::new(self.sandbox, local.clone(), tools, journal, self.limits)?;
        let gate = Gate::new(run, self.rules, self.policy, local, offer);
        let host = Host::new(gate, self.warnings);

        // From here on a failure drops the host, which records the run's end.
        let run = host.gate().run();
        if let Some(local) = host.gate().local() {
            run.record_network_refusals(local);
            network_question::answer_questions(run, local);
        }
        run.watch_time_budget()?;
        if let Some(start_control) = self.start_control {
            host.keep_until_shutdown(start_control(host.gate())?);
        }

        if let Some(local) = host.gate().local() {
            local.keep_stage();
        }
        Ok(host)
    }

    fn check(&self) -> Result<()> {
        self.limits.check()?;
        if self.limits_source == LimitsSource::Both {
            let cause = "`.limits()` would drop the config's limits and budget";
            return Err(Error::invalid(cause).help("change single ones with `Config::set`"));
        }

        if self.rules.has_any_on(&[
            ActionKind::Unknown,
            ActionKind::Network,
            ActionKind::Housekeeping,
        ]) {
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
        mem::take(&mut self.journalling).open(Surroundings {
            local,
            workspace: self.sandbox.as_deref().map(Sandbox::workspace),
            secrets: mem::take(&mut self.secrets),
            transfer_time: self.limits.transfer,
        })
    }

    /// What the `start` record calls the policy.
    fn describe(&self, tools: &Toolbox) -> Value {
        let tool_names: Vec<_> = tools.all().iter().map(Tool::full_name).collect();
        json!({
            "sandbox": self.sandbox.as_deref().map(Sandbox::describe),
            "tools": tool_names,
            "rules": self.rules.describe(),
            "policyClosure": self.policy.is_some(),
            "limits": self.limits.describe(),
            "journalSync": self.journalling.sync,
            "journalContents": self.journalling.contents,
        })
    }
}

fn record_start(journal: &Journal, policy: Value, warnings: &[String]) -> Result<()> {
    if !journal.is_wanted() {
        return Ok(());
    }

    let start = NewRecord::Start {
        version: env!("CARGO_PKG_VERSION"),
        pid: std::process::id(),
        policy,
        warnings,
    };
    let written = journal.write(&start, 0).map_err(|fault| fault.error);
    written.context("cannot write the journal")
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
