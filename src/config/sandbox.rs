//! Starts the sandbox that a config asks for: a local one, one behind `via`, or none.

use super::keys::{Command, Keys};
use crate::error::{Error, Result};
use crate::host::HostBuilder;
use crate::sandbox::{
    Isolation, LocalSandbox, LocalSandboxBuilder, RemoteSandbox, RemoteSandboxBuilder,
};
use crate::stage::store;
use std::ffi::OsString;

const TOOLS_ONLY_WARNING: &str = "this server offers tools only, so the agent's shell and file \
                                  tools will run unconfined on its own machine";

/// The caller's last word on a local sandbox.
pub(super) type Adjust<'a> = Box<dyn FnOnce(LocalSandboxBuilder) -> LocalSandboxBuilder + 'a>;

pub(super) fn add_sandbox(host: HostBuilder, config: &Keys, adjust: Adjust) -> Result<HostBuilder> {
    if config.serves_tools_only() {
        if let Some(key) = local_restriction(config) {
            return Err(Error::invalid(format!(
                "\"{key}\" cannot be enforced without a workspace, because there is no sandbox"
            )));
        }
        refuse_adjustments(adjust)?;
        return Ok(host.warn(&[TOOLS_ONLY_WARNING.into()]));
    }

    if let Some(via) = &config.via {
        if let Some(key) = local_restriction(config) {
            let cause = format!("\"{key}\" cannot be enforced together with \"via\"");
            return Err(Error::invalid(cause).help("set it on the far side, which is the boundary"));
        }
        refuse_adjustments(adjust)?;
        return Ok(host.sandbox(remote_builder(config, via).start()?));
    }

    // After the closure, which may have returned a builder of its own.
    let builder = hiding_own_files(adjust(local_builder(config)?), config);
    #[cfg(feature = "agents")]
    let builder = with_model_bridge(builder, config);
    Ok(host.sandbox(builder.start()?))
}

fn hiding_own_files(mut builder: LocalSandboxBuilder, config: &Keys) -> LocalSandboxBuilder {
    // A command could read keys in the config, or loosen the next run by changing it.
    builder.options.configs.extend_from_slice(&config.files);
    // So it could in another client's file. One that comes through a pipe has nothing to hide.
    let mcp_files = config.mcp_config.iter().filter(|file| file.is_file());
    builder.options.configs.extend(mcp_files.cloned());
    // With the key, a command could write a chain that verifies.
    builder.options.private.extend(config.journal_key.clone());
    builder
}

/// One config may serve all kinds of agent, so its bridge, and the key for it, count only with an
/// ACP agent.
#[cfg(feature = "agents")]
fn with_model_bridge(builder: LocalSandboxBuilder, config: &Keys) -> LocalSandboxBuilder {
    let is_wanted = builder.agents.has_acp && builder.agents.bridge.is_none();
    match &config.model_bridge {
        Some(asked) if is_wanted => {
            builder.model_bridge(asked.port.get(), &asked.upstream, &asked.key_env)
        }
        _ => builder,
    }
}

/// For a config without a local sandbox. The closure may hold restrictions, and nothing would
/// enforce them.
fn refuse_adjustments(adjust: Adjust) -> Result<()> {
    let untouched = LocalSandbox::builder(".").isolation(Isolation::Auto);
    let adjusted = adjust(untouched.clone());

    let needs_local = adjusted.options != untouched.options;
    #[cfg(feature = "agents")]
    let needs_local = needs_local || adjusted.agents.need_a_local_sandbox();
    if !needs_local {
        return Ok(());
    }

    Err(Error::invalid(
        "what is asked for needs a local sandbox: a workspace, and no \"via\"",
    ))
}

/// The first key that is set and that only a local sandbox can enforce.
fn local_restriction(config: &Keys) -> Option<&'static str> {
    let asks_for_isolation = match config.isolation {
        None => false,
        // Asking for no particular isolation is no restriction on a server without a sandbox.
        Some(Isolation::Auto | Isolation::None) => !config.serves_tools_only(),
        Some(Isolation::Full | Isolation::Landlock) => true,
    };

    let limits = &config.limits;
    let keys = [
        ("stage", config.stage.is_some()),
        ("isolation", asks_for_isolation),
        ("readOnly", config.read_only),
        ("keepHome", config.keep_home),
        ("read", !config.read.is_empty()),
        ("write", !config.write.is_empty()),
        ("hide", !config.hide.is_empty()),
        ("network", config.network.is_set()),
        ("limits.memoryMiB", limits.memory_mib.is_some()),
        ("limits.processes", limits.processes.is_some()),
        ("limits.fileMiB", limits.file_mib.is_some()),
        ("limits.tmpMiB", limits.tmp_mib.is_some()),
        ("limits.totalMemoryMiB", limits.total_memory_mib.is_some()),
        ("limits.cpuPercent", limits.cpu_percent.is_some()),
        ("cgroup", config.cgroup.is_some()),
    ];
    for (key, is_set) in keys {
        if is_set {
            return Some(key);
        }
    }
    None
}

fn remote_builder(config: &Keys, via: &Command) -> RemoteSandboxBuilder {
    let workspace = config.workspace();
    let mut builder = RemoteSandbox::builder(via.to_program(), workspace.to_string_lossy());

    for (name, value) in variables(config) {
        builder = builder.env(name, value.to_string_lossy());
    }
    if let Some(python) = &config.python {
        builder = builder.python(python);
    }
    builder
}

fn local_builder(config: &Keys) -> Result<LocalSandboxBuilder> {
    let mut builder = LocalSandbox::builder(config.workspace())
        .isolation(config.isolation.unwrap_or(Isolation::Auto))
        .read_only(config.read_only)
        .keep_home(config.keep_home)
        .warm_helper(config.warm_helper.unwrap_or(true));
    if let Some(name) = &config.stage {
        builder = builder.stage(store::folder_of(name)?);
    }

    for path in &config.read {
        builder = builder.read(path);
    }
    for path in &config.write {
        builder = builder.write(path);
    }
    for path in &config.hide {
        builder = builder.hide(path);
    }
    builder.options.hide_if_present = config.hide_if_present.clone();
    builder.options.hide_also_from = config.hide_also_from.clone();

    for (name, value) in variables(config) {
        builder = builder.env(name, value);
    }
    builder = config.network.apply_to(builder);
    if let Some(python) = &config.python {
        builder = builder.python(python);
    }

    if let Some(mib) = config.limits.memory_mib {
        builder = builder.memory_mib(mib);
    }
    if let Some(count) = config.limits.processes {
        builder = builder.processes(count);
    }
    if let Some(mib) = config.limits.file_mib {
        builder = builder.file_mib(mib);
    }
    if let Some(mib) = config.limits.tmp_mib {
        builder = builder.tmp_mib(mib);
    }

    if let Some(folder) = &config.cgroup {
        builder = builder.cgroup(folder);
    }
    if let Some(mib) = config.limits.total_memory_mib {
        builder = builder.total_memory_mib(mib);
    }
    if let Some(percent) = config.limits.cpu_percent {
        builder = builder.cpu_percent(percent);
    }
    Ok(builder)
}

/// The variables for commands. Those of `env` come last, so that they win over `passEnv`.
fn variables(config: &Keys) -> Vec<(&str, OsString)> {
    let mut variables = Vec::new();
    for name in &config.pass_env {
        if let Some(value) = std::env::var_os(name) {
            variables.push((name.as_str(), value));
        }
    }
    for (name, value) in &config.env {
        variables.push((name.as_str(), value.into()));
    }
    variables
}
