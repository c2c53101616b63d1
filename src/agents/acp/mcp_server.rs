//! The owner's tools as an MCP server, on a socket inside the sandbox that the shim connects to.

use super::mcp_connection::{self, Offer};
use crate::agents::gateway::NamedTool;
use crate::agents::wiring::Wiring;
use crate::call::Call;
use crate::error::Result;
use crate::process::{Job, REPLY_TIMEOUT, SHIM_ARGUMENT, SHIM_VARIABLE};
use crate::sandbox::LocalHandle;
use crate::stream::Acceptor;
use crate::sys;
use crate::tools::Tool;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

/// What the agent calls this server.
pub(super) const SERVER_NAME: &str = "host";
const MAX_CONNECTIONS: usize = 16;

/// It serves until it is dropped.
pub(super) struct McpServer {
    /// As seen from inside.
    socket: PathBuf,
    tool_names: Vec<String>,
    _acceptor: Acceptor,
}

impl McpServer {
    pub(super) fn start(wiring: &Wiring, sandbox: &LocalHandle) -> Result<Self> {
        let offer = offer(wiring)?;
        let tool_names = offer.full_names.keys().cloned().collect();

        let socket = socket_path(sandbox)?;
        let listener = listen_inside(sandbox, &socket)?;
        let acceptor = Acceptor::start("tools", listener, MAX_CONNECTIONS, move |stream, _| {
            // The agent sees the connection close, and there is nobody else to tell.
            let _ = mcp_connection::serve(&offer, stream);
        })?;

        Ok(Self {
            socket,
            tool_names,
            _acceptor: acceptor,
        })
    }

    /// The names that the tools have in MCP.
    pub(super) fn tool_names(&self) -> &[String] {
        &self.tool_names
    }

    /// The `mcpServers` of a session: this one, unless it has no tools.
    pub(super) fn declarations(&self, shim_program: &Path) -> Vec<Value> {
        if self.tool_names.is_empty() {
            return Vec::new();
        }

        vec![json!({
            "name": SERVER_NAME,
            "command": shim_program.to_string_lossy(),
            "args": [SHIM_ARGUMENT, self.socket.to_string_lossy()],
            "env": [{"name": SHIM_VARIABLE, "value": shim_program.to_string_lossy()}],
        })]
    }
}

fn offer(wiring: &Wiring) -> Result<Offer> {
    let mut declarations = Vec::new();
    let mut full_names = HashMap::new();

    for NamedTool { name, tool } in wiring.gateway.name_tools(mcp_name)? {
        // MCP requires every input schema to say this.
        let mut schema = tool.input_schema.clone();
        schema["type"] = json!("object");

        declarations.push(json!({
            "name": name,
            "description": tool.description,
            "inputSchema": schema,
        }));
        full_names.insert(name, tool.full_name());
    }

    Ok(Offer {
        gateway: wiring.gateway.clone(),
        listing: json!({"tools": declarations}),
        full_names,
        trace: wiring.trace("tools"),
    })
}

fn mcp_name(tool: &Tool) -> String {
    format!("{}_{}", tool.namespace, tool.name)
}

fn socket_path(sandbox: &LocalHandle) -> Result<PathBuf> {
    let folder = match sandbox.env().get(OsStr::new("TMPDIR")) {
        Some(folder) => Path::new(folder),
        None => Path::new("/tmp"),
    };

    // A new name for each run, since an agent may cache the tools of a server by its arguments.
    Ok(folder.join(format!("tools-{:016x}", sys::random()?)))
}

/// Has a job make the socket, since the path is the sandbox's and not ours.
fn listen_inside(sandbox: &LocalHandle, socket: &Path) -> Result<UnixListener> {
    let job = Job::ListenUnix(socket.to_owned());
    let listener = sandbox.runner().fetch(&job, &Call::within(REPLY_TIMEOUT))?;
    Ok(UnixListener::from(listener))
}
