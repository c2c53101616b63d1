//! Starts an ACP agent in the sandbox, with its tools and model bridge.

use super::driver::AcpDriver;
use super::editor::Editor;
use super::mcp_server::McpServer;
use super::open_calls::OpenCalls;
use super::setup::Setup;
use crate::agents::gateway::Gateway;
use crate::agents::live::LiveAgent;
use crate::agents::process::AgentProcess;
use crate::agents::wiring::{Opening, Wiring};
use crate::error::{Context, Error, Result};
use crate::journal::NewRecord;
use crate::net::bridge::{Bridge, Loopback};
use crate::process::{Job, SHIM_VARIABLE};
use crate::sandbox::{LocalHandle, Network};
use crate::stream::Acceptor;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;

pub(crate) fn start(wiring: Wiring, sandbox: &LocalHandle, setup: Setup) -> Result<LiveAgent> {
    let workspace = sandbox.workspace();
    let mut variables = sandbox.env().clone();
    variables.extend(setup.program.env);
    // For an agent that starts its MCP servers with its own variables, and not the declared ones.
    variables.insert(SHIM_VARIABLE.into(), setup.shim.clone().into());

    let bridge = sandbox.provisions().bridge.clone();
    let bridge =
        bridge.map(|bridge| start_bridge(bridge, wiring.gateway.clone(), sandbox, &variables));
    let bridge = bridge.transpose().context("modelBridge")?;
    let mcp_server = McpServer::start(&wiring, sandbox)?;

    let job = Job::exec(workspace, setup.program.argv, &variables);
    let process = AgentProcess::start(sandbox.runner(), &job, wiring.trace("agent"))?;

    let mcp_servers = mcp_server.declarations(&setup.shim);
    let mut editor = None;
    if let Opening::LeftToEditor(warn) = wiring.settings.opening {
        editor = Some(Editor::start(&wiring, sandbox, mcp_servers.clone(), warn)?);
    }

    let owners_tools = mcp_server.tool_names().to_vec();
    let calls = OpenCalls::new(wiring.gate().clone(), workspace, owners_tools);
    let driver = AcpDriver::new(
        wiring.gateway.clone(),
        Arc::new(calls),
        workspace,
        mcp_servers,
        editor.clone(),
    );

    let clean_up = move || {
        drop(mcp_server);
        drop(bridge);
        if let Some(editor) = editor {
            editor.finish();
        }
        Ok(())
    };
    Ok(LiveAgent::new(
        process,
        wiring,
        Box::new(driver),
        Box::new(clean_up),
    ))
}

/// Opens the model bridge's port in the sandbox. It leads to the model only in the opening and in
/// turns.
fn start_bridge(
    mut bridge: Bridge,
    gateway: Arc<Gateway>,
    sandbox: &LocalHandle,
    agents_variables: &BTreeMap<OsString, OsString>,
) -> Result<Acceptor> {
    let mut values = sandbox.env().values().chain(agents_variables.values());
    if values.any(|value| *value == *bridge.key) {
        return Err(Error::invalid(
            "\"env\" or \"passEnv\" would put the key into the sandbox",
        ));
    }

    // curl runs on the host and is given the key, so commands must not be able to change it.
    sandbox.secure(&mut bridge.curl)?;

    let listener = sandbox
        .listen(bridge.port)
        .context(format_args!("cannot listen on port {}", bridge.port))?;
    let loopback = match sandbox.facts().network {
        Network::Host => Loopback::Shared,
        Network::Off | Network::Allow(_) => Loopback::Private,
    };
    let gate = gateway.gate().clone();
    bridge.warn = Arc::new(move |text| gate.record(&NewRecord::Warning { text }));
    bridge.start(listener, loopback, move || !gateway.scope().is_over())
}
