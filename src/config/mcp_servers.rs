//! Adds the config's MCP servers to a host, with the variables in their entries filled in.

use super::keys::Keys;
use super::mcp_files::{Gathered, Listed, Origin};
use crate::error::{Context, Error, Result};
use crate::host::HostBuilder;
use crate::process::Program;
use crate::shell::expand_home;
use serde_json::Value;
use std::path::Path;

pub(super) fn add_mcp_servers(mut host: HostBuilder, config: &Keys) -> Result<HostBuilder> {
    let gathered = Gathered::of(config)?;
    for server in &gathered.servers {
        let program = program(server).context(server.origin.title_of(&server.name))?;
        host = host.mcp_server(&server.name, program, server.entry.model_access);
    }
    Ok(host.warn(&gathered.warnings))
}

fn program(server: &Listed) -> Result<Program> {
    let Listed { entry, origin, .. } = server;
    let fill = |text: &str| fill_variables(text, origin);
    let path = |text: &str| fill(text).map(|filled| expand_home(Path::new(&filled)));

    let folder = match &entry.cwd {
        Some(cwd) => origin.folder.join(path(cwd)?),
        None => origin.folder.clone(),
    };

    let mut program = Program::new(path(&entry.command)?).current_dir(folder);
    for arg in &entry.args {
        program = program.args([fill(arg)?]);
    }
    for (variable, value) in &entry.env {
        let text = match value {
            Value::String(text) => fill(text)?,
            other => other.to_string(),
        };
        program = program.env(variable, text);
    }
    Ok(program)
}

/// Fills in `${NAME}`, `${env:NAME}` and `${NAME:-default}`, as other MCP clients do.
fn fill_variables(text: &str, origin: &Origin) -> Result<String> {
    let mut filled = String::new();
    let mut rest = text;

    while let Some((before, opened)) = rest.split_once("${")
        && let Some((reference, after)) = opened.split_once('}')
    {
        filled.push_str(before);
        filled.push_str(&look_up(reference, origin)?);
        rest = after;
    }

    filled.push_str(rest);
    Ok(filled)
}

/// The value of what stands between `${` and `}`.
fn look_up(reference: &str, origin: &Origin) -> Result<String> {
    let (name, default) = match reference.split_once(":-") {
        Some((name, default)) => (name, Some(default)),
        None => (reference, None),
    };
    let name = name.strip_prefix("env:").unwrap_or(name);

    let value = std::env::var(name).ok();
    if let Some(value) = value.or_else(|| editors_variable(reference, origin)) {
        return Ok(value);
    }
    match default {
        Some(default) => Ok(default.to_owned()),
        None if name.starts_with("input:") => Err(Error::invalid(format!(
            "only an editor can ask you for ${{{name}}}"
        ))
        .help("use ${env:NAME}, there or in an entry of the same name in the config")),
        None => Err(Error::invalid(format!("the variable {name} is not set"))),
    }
}

/// The variables that VS Code and Cursor define.
fn editors_variable(name: &str, origin: &Origin) -> Option<String> {
    let value = match name {
        "workspaceFolder" => origin.workspace.clone(),
        "workspaceFolderBasename" => origin.workspace.file_name()?.into(),
        "userHome" => std::env::home_dir()?,
        "pathSeparator" | "/" => "/".into(),
        _ => return None,
    };
    value.into_os_string().into_string().ok()
}
