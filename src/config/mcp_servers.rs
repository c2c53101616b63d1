//! Adds the config's MCP servers to a host, with the variables in their entries filled in.

use super::keys::{Command, Keys};
use super::mcp_entry::McpServer;
use crate::error::{Context, Error, Result};
use crate::host::HostBuilder;
use crate::process::Program;
use crate::shell::expand_home;
use serde_json::Value;

pub(super) fn add_mcp_servers(mut host: HostBuilder, config: &Keys) -> Result<HostBuilder> {
    for (name, server) in &config.mcp_servers {
        let program = program(config, server).context(format_args!("MCP server {name:?}"))?;
        host = host.mcp_server(name, program, server.model_access);
    }
    Ok(host)
}

fn program(config: &Keys, server: &McpServer) -> Result<Program> {
    let mut command = Command {
        program: fill_variables(&server.command)?,
        args: Vec::new(),
    };
    for arg in &server.args {
        command.args.push(fill_variables(arg)?);
    }

    let mut program = config.program(&command);
    if let Some(cwd) = &server.cwd {
        program.dir = program.dir.join(expand_home(cwd));
    }

    for (variable, value) in &server.env {
        let text = match value {
            Value::String(text) => fill_variables(text)?,
            other => other.to_string(),
        };
        program = program.env(variable, text);
    }
    Ok(program)
}

/// Fills in `${NAME}`, `${env:NAME}` and `${NAME:-default}`, as other MCP clients do.
fn fill_variables(text: &str) -> Result<String> {
    let mut filled = String::new();
    let mut rest = text;

    while let Some((before, opened)) = rest.split_once("${")
        && let Some((reference, after)) = opened.split_once('}')
    {
        filled.push_str(before);
        filled.push_str(&look_up(reference)?);
        rest = after;
    }

    filled.push_str(rest);
    Ok(filled)
}

/// The value of what stands between `${` and `}`.
fn look_up(reference: &str) -> Result<String> {
    let (name, default) = match reference.split_once(":-") {
        Some((name, default)) => (name, Some(default)),
        None => (reference, None),
    };
    let name = name.strip_prefix("env:").unwrap_or(name);

    if let Ok(value) = std::env::var(name) {
        return Ok(value);
    }
    match default {
        Some(default) => Ok(default.to_owned()),
        None => Err(Error::invalid(format!("the variable {name} is not set"))),
    }
}
