//! From a config to a host, through the library's own builders.

use super::config::{Command, Config, On, Preset, Then, expand};
use super::text::say;
use crate::error::{Error, Result};
use crate::{
    ActionKind, Decision, Host, HostBuilder, Isolation, Limits, LocalSandbox, LocalSandboxBuilder,
    Program, RemoteSandbox, Tool,
};
use std::path::{Path, PathBuf};

/// Applies a builder's method if the value is there.
fn maybe<B, T>(builder: B, value: Option<T>, set: impl FnOnce(B, T) -> B) -> B {
    match value {
        Some(value) => set(builder, value),
        None => builder,
    }
}

impl Config {
    pub(super) fn is_local(&self) -> bool {
        self.via.is_none() && self.workspace != Some(None)
    }

    pub(super) fn workspace(&self) -> PathBuf {
        self.workspace.clone().flatten().unwrap_or(".".into())
    }

    /// Everything but the journal. `adjust` has the last word on a local sandbox.
    pub(super) fn assemble(
        &self,
        adjust: &dyn Fn(&mut LocalSandboxBuilder),
    ) -> Result<HostBuilder> {
        let warn = |warnings: &[String]| {
            warnings
                .iter()
                .for_each(|warning| say(format_args!("warning: {warning}")))
        };
        let mut host = maybe(
            Host::builder().limits(self.host_limits()),
            self.instructions.as_ref(),
            HostBuilder::instructions,
        );
        self.refuse_local_keys()?;
        if let Some(via) = self.via.as_ref().filter(|_| self.workspace != Some(None)) {
            let builder =
                RemoteSandbox::builder(self.program(via), self.workspace().to_string_lossy());
            let builder = self.variables().fold(builder, |builder, (name, value)| {
                builder.env(name, value.to_string_lossy())
            });
            let sandbox = maybe(builder, self.python.as_ref(), |builder, python| {
                builder.python(python)
            })
            .start()?;
            warn(sandbox.warnings());
            host = host.sandbox(sandbox);
        } else if self.is_local() {
            let mut builder = self.local();
            adjust(&mut builder);
            let sandbox = builder.start()?;
            warn(sandbox.warnings());
            host = host.sandbox(sandbox);
        } else {
            warn(&["this server offers tools only, so the agent's shell and file tools will run unconfined on its own machine".into()]);
        }
        for tool in &self.tools {
            let made = Tool::command(&tool.namespace, &tool.name, self.program(&tool.command))
                .model_access(tool.model_access.unwrap_or_default());
            let made = maybe(
                maybe(made, tool.input_schema.clone(), Tool::input_schema),
                tool.output_schema.clone(),
                Tool::output_schema,
            );
            host = host.tool(maybe(made, tool.description.as_ref(), Tool::description));
        }
        for rule in &self.rules {
            let pattern = rule.pattern.as_deref().unwrap_or("*");
            let on = match rule.on {
                On::Shell => ActionKind::Shell,
                On::Read => ActionKind::Read,
                On::Write => ActionKind::Write,
                On::Tool => ActionKind::Tool,
            };
            let then = match rule.then {
                Then::Allow => Decision::allow(),
                Then::Ask => Decision::ask(),
                Then::Deny => Decision::deny(
                    rule.reason
                        .clone()
                        .unwrap_or_else(|| format!("the owner's rule {pattern:?} forbids it")),
                ),
            };
            let spellings = if matches!(rule.on, On::Read | On::Write) {
                self.spellings(pattern)
            } else {
                vec![pattern.into()]
            };
            host = spellings
                .into_iter()
                .fold(host, |host, pattern| host.rule(on, pattern, then.clone()));
        }
        self.add_servers(host)
    }

    /// A path pattern as it is meant: `~` is the home, `src/` is all below it, and the agent knows a
    /// folder that is named through a link by its real path.
    fn spellings(&self, pattern: &str) -> Vec<String> {
        let pattern =
            expand(format!("{pattern}{}", if pattern.ends_with('/') { "*" } else { "" }).as_ref());
        let mut folders = pattern
            .ancestors()
            .filter(|folder| folder.is_absolute() && self.is_local());
        let real = folders.find_map(|folder| {
            Some(
                folder
                    .canonicalize()
                    .ok()?
                    .join(pattern.strip_prefix(folder).ok()?)
                    .components()
                    .collect::<PathBuf>(),
            )
        });
        [Some(pattern.clone()), real.filter(|real| *real != pattern)]
            .into_iter()
            .flatten()
            .map(|path| path.to_string_lossy().into())
            .collect()
    }

    fn refuse_local_keys(&self) -> Result<()> {
        let limits = &self.limits;
        let local_keys = [
            ("isolation", self.isolation.is_some()),
            ("readOnly", self.read_only),
            ("read", !self.read.is_empty()),
            ("write", !self.write.is_empty()),
            ("hide", !self.hide.is_empty()),
            ("network", self.network.is_some()),
            ("limits.memoryMiB", limits.memory_mib.is_some()),
            ("limits.processes", limits.processes.is_some()),
            ("limits.fileMiB", limits.file_mib.is_some()),
            ("limits.tmpMiB", limits.tmp_mib.is_some()),
        ];
        let tools_only = self.workspace == Some(None);
        // Asking for no particular isolation is no restriction on a server without a sandbox.
        let is_moot = |key| {
            tools_only
                && key == "isolation"
                && matches!(self.isolation, Some(Isolation::Auto | Isolation::None))
        };
        match local_keys
            .into_iter()
            .find(|(key, given)| *given && !self.is_local() && !is_moot(*key))
        {
            Some((key, _)) if tools_only => Err(Error::invalid(format!(
                "\"{key}\" cannot be enforced without a workspace, because there is no sandbox"
            ))),
            Some((key, _)) => Err(Error::invalid(format!(
                "\"{key}\" cannot be enforced together with \"via\""
            ))
            .help("set it on the far side, which is the boundary")),
            None => Ok(()),
        }
    }

    fn local(&self) -> LocalSandboxBuilder {
        let builder = LocalSandbox::builder(self.workspace())
            .isolation(self.isolation.unwrap_or(Isolation::Auto));
        let mut builder = builder
            .read_only(self.read_only)
            .warm_helper(self.warm_helper.unwrap_or(true));
        builder = self.read.iter().fold(builder, LocalSandboxBuilder::read);
        builder = self.write.iter().fold(builder, LocalSandboxBuilder::write);
        builder = self.hide.iter().fold(builder, LocalSandboxBuilder::hide);
        builder = self
            .variables()
            .fold(builder, |builder, (name, value)| builder.env(name, value));
        builder = maybe(builder, self.network.clone(), LocalSandboxBuilder::network);
        builder = maybe(builder, self.python.as_ref(), LocalSandboxBuilder::python);
        builder = maybe(
            builder,
            self.limits.memory_mib,
            LocalSandboxBuilder::memory_mib,
        );
        builder = maybe(
            builder,
            self.limits.processes,
            LocalSandboxBuilder::processes,
        );
        builder = maybe(builder, self.limits.file_mib, LocalSandboxBuilder::file_mib);
        builder = maybe(builder, self.limits.tmp_mib, LocalSandboxBuilder::tmp_mib);
        builder.options.private.extend(self.file.clone());
        builder
    }

    fn variables(&self) -> impl Iterator<Item = (&String, std::ffi::OsString)> {
        let passed = self
            .pass_env
            .iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        passed.chain(self.env.iter().map(|(name, value)| (name, value.into())))
    }

    fn host_limits(&self) -> Limits {
        let given = &self.limits;
        let mut limits = given
            .preset
            .map_or_else(Limits::default, |Preset::Appliance| Limits::appliance());
        limits = maybe(
            limits,
            given.command_seconds.map(|time| time.0),
            Limits::command_time,
        );
        limits = maybe(
            limits,
            given.tool_seconds.map(|time| time.0),
            Limits::tool_time,
        );
        limits = maybe(
            limits,
            given.approval_seconds.map(|time| time.0),
            Limits::approval_time,
        );
        limits = maybe(
            limits,
            given.transfer_seconds.map(|time| time.0),
            Limits::transfer_time,
        );
        limits = maybe(limits, given.long_workers, Limits::long_workers);
        limits = maybe(limits, given.short_workers, Limits::short_workers);
        limits = maybe(limits, given.tool_workers, Limits::tool_workers);
        limits = maybe(limits, given.connections, Limits::connections);
        limits = maybe(limits, self.budget.calls, Limits::call_budget);
        maybe(
            limits,
            self.budget.seconds.map(|time| time.0),
            Limits::time_budget,
        )
    }

    fn program(&self, Command(program, args): &Command) -> Program {
        let folder = if self.file.is_some() {
            &self.folder
        } else {
            Path::new(".")
        };
        Program::new(expand(program.as_ref()))
            .args(args)
            .current_dir(folder)
    }

    #[cfg(not(feature = "mcp"))]
    fn add_servers(&self, host: HostBuilder) -> Result<HostBuilder> {
        self.mcp_servers
            .is_empty()
            .then_some(host)
            .ok_or_else(|| Error::invalid("\"mcpServers\" needs a build with the feature mcp"))
    }

    #[cfg(feature = "mcp")]
    fn add_servers(&self, mut host: HostBuilder) -> Result<HostBuilder> {
        for (name, server) in &self.mcp_servers {
            let fill = |text: &str| {
                fill_variables(text)
                    .map_err(|error| error.during(&format_args!("MCP server {name:?}")))
            };
            let mut program = self.program(&Command(
                fill(&server.command)?,
                server
                    .args
                    .iter()
                    .map(|arg| fill(arg))
                    .collect::<Result<_>>()?,
            ));
            if let Some(cwd) = &server.cwd {
                program.dir = program.dir.join(expand(cwd));
            }
            for (variable, value) in &server.env {
                program = program.env(
                    variable,
                    value.as_str().map_or_else(|| Ok(value.to_string()), fill)?,
                );
            }
            host = host.mcp_server(name, program, server.model_access);
        }
        Ok(host)
    }
}

/// Fills in `${NAME}`, `${env:NAME}` and `${NAME:-default}`, as other MCP clients do.
#[cfg(feature = "mcp")]
fn fill_variables(mut text: &str) -> Result<String> {
    let mut filled = String::new();
    while let Some((before, (reference, after))) = text
        .split_once("${")
        .and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let (name, default) = reference
            .split_once(":-")
            .map_or((reference, None), |(name, default)| {
                (name, Some(default.to_owned()))
            });
        let name = name.strip_prefix("env:").unwrap_or(name);
        let value = std::env::var(name)
            .ok()
            .or(default)
            .ok_or_else(|| Error::invalid(format!("the variable {name} is not set")))?;
        filled.extend([before, &value]);
        text = after;
    }
    Ok(filled + text)
}
