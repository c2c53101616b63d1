//! Starts an ACP agent in the sandbox, with its tools and model bridge, runs a turn, and ends it.

use super::driver::AcpDriver;
use super::mcp_server::McpServer;
use super::open_calls::OpenCalls;
use super::setup::Setup;
use crate::agents::conversation::Conversation;
use crate::agents::exchange::Exchange;
use crate::agents::process::AgentProcess;
use crate::agents::turn::Turn;
use crate::agents::turn_end::TurnEnd;
use crate::error::{Context, Error, Result};
use crate::net::bridge::{Bridge, Loopback};
use crate::process::{Job, SHIM_VARIABLE};
use crate::sandbox::{LocalHandle, Network};
use crate::stream::Acceptor;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;

/// An error means that the agent never started.
pub(crate) fn run(
    conversation: &mut Conversation,
    turn: &mut Turn,
    sandbox: &LocalHandle,
    setup: Setup,
) -> Result<TurnEnd> {
    let gate = conversation.gate().clone();
    let workspace = sandbox.workspace();
    let mut variables = sandbox.env().clone();
    variables.extend(setup.program.env);
    // For an agent that starts its MCP servers with its own variables, and not the declared ones.
    variables.insert(SHIM_VARIABLE.into(), setup.shim.clone().into());

    // Both serve until this function returns.
    let _bridge = match sandbox.provisions().bridge.clone() {
        Some(bridge) => Some(start_bridge(bridge, sandbox, &variables).context("modelBridge")?),
        None => None,
    };
    let mcp_server = McpServer::start(conversation, sandbox)?;

    let job = Job::exec(workspace, setup.program.argv, &variables);
    let agent = AgentProcess::start(sandbox.runner(), &job, conversation.trace("agent"))?;
    let mut exchange = Exchange::new(agent, turn);

    let owners_tools = mcp_server.tool_names().to_vec();
    let calls = Arc::new(OpenCalls::new(gate.clone(), workspace, owners_tools));
    let mut driver = AcpDriver::new(
        conversation.gateway.clone(),
        calls.clone(),
        workspace,
        mcp_server.declarations(&setup.shim),
    );
    let reported = driver.run_turn(&mut exchange, conversation);
    let end = exchange.finish(reported);

    calls.end_all();
    Ok(end)
}

/// Opens the model bridge's port in the sandbox.
fn start_bridge(
    mut bridge: Bridge,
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
    bridge.start(listener, loopback)
}
