//! From a config to a host's builder, through the library's own builders.

use super::keys::{self, Keys, Preset, Seconds};
#[cfg(feature = "mcp")]
use super::mcp_servers::add_mcp_servers;
use super::rules::add_rules;
use super::sandbox::{Adjust, add_sandbox};
#[cfg(not(feature = "mcp"))]
use crate::error::Error;
use crate::error::{Context, Result};
use crate::host::{Host, HostBuilder, Limits};
use crate::tools::Tool;

/// Starts the sandbox, and describes the host.
pub(super) fn host_builder(config: &Keys, adjust: Adjust) -> Result<HostBuilder> {
    let mut host = Host::builder().limits_of_config(limits(config));
    if let Some(instructions) = &config.instructions {
        host = host.instructions(instructions);
    }
    host = host.describe_sandbox(config.describe_sandbox == Some(true));

    if let Some(path) = &config.control {
        host = host.control(path);
    }

    host = add_journal(host, config)?;
    host = add_sandbox(host, config, adjust)?;
    for entry in &config.tools {
        host = host.tool(command_tool(entry));
    }
    host = add_rules(host, config);
    add_mcp_servers(host, config)
}

fn add_journal(host: HostBuilder, config: &Keys) -> Result<HostBuilder> {
    let mut host = host
        .journal_sync(config.journal_sync)
        .journal_contents(config.journal_contents);

    if let Some(path) = &config.journal {
        host = host.journal(path);
    }
    if let Some(key) = config.read_journal_key().context("\"journalKey\"")? {
        host = host.journal_key(key);
    }
    Ok(host)
}

fn limits(config: &Keys) -> Limits {
    let given = &config.limits;
    let mut limits = match given.preset {
        Some(Preset::Appliance) => Limits::appliance(),
        None => Limits::default(),
    };

    if let Some(Seconds(time)) = given.command_seconds {
        limits = limits.command_time(time);
    }
    if let Some(Seconds(time)) = given.tool_seconds {
        limits = limits.tool_time(time);
    }
    if let Some(Seconds(time)) = given.approval_seconds {
        limits = limits.approval_time(time);
    }
    if let Some(Seconds(time)) = given.transfer_seconds {
        limits = limits.transfer_time(time);
    }

    if let Some(count) = given.long_workers {
        limits = limits.long_workers(count);
    }
    if let Some(count) = given.short_workers {
        limits = limits.short_workers(count);
    }
    if let Some(count) = given.tool_workers {
        limits = limits.tool_workers(count);
    }
    if let Some(count) = given.connections {
        limits = limits.connections(count);
    }

    if let Some(calls) = config.budget.calls {
        limits = limits.call_budget(calls);
    }
    if let Some(Seconds(time)) = config.budget.seconds {
        limits = limits.time_budget(time);
    }
    limits
}

fn command_tool(entry: &keys::Tool) -> Tool {
    let program = entry.command.to_program();
    let mut tool = Tool::command(&entry.namespace, &entry.name, program)
        .model_access(entry.model_access.unwrap_or_default());

    if let Some(schema) = &entry.input_schema {
        tool = tool.input_schema(schema.clone());
    }
    if let Some(schema) = &entry.output_schema {
        tool = tool.output_schema(schema.clone());
    }
    if let Some(description) = &entry.description {
        tool = tool.description(description);
    }
    tool
}

#[cfg(not(feature = "mcp"))]
fn add_mcp_servers(host: HostBuilder, config: &Keys) -> Result<HostBuilder> {
    let mut entries = config.mcp_servers.iter();
    if entries.any(|(_, entry)| !entry.is_switched_off()) || !config.mcp_config.is_empty() {
        return Err(Error::invalid(
            "\"mcpServers\" and \"mcpConfig\" need a build with the feature mcp",
        ));
    }
    Ok(host)
}
