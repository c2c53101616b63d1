//! Adds the config's MCP servers to a host, with the variables in their entries filled in.

use super::keys::Keys;
use super::mcp_files::{Gathered, Listed, Origin};
use super::variables::fill_variables;
use crate::error::{Context, Result};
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
    let fill = |text: &str| fill_variables(text, |name| editors_variable(name, origin));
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
