//! Greets the agent, and opens its sessions, as the editor asks.

use super::relay::{Relay, invalid};
use super::sessions::Replay;
use super::{schema, updates};
use crate::agents::acp::login::{self, LOGIN_REQUIRED};
use crate::agents::acp::modes;
use crate::agents::acp::version::PROTOCOL_VERSION;
use crate::agents::exchange::{OPENING_TIMEOUT, SHORT_REQUEST_TIMEOUT};
use crate::agents::wiring::MAX_ID_BYTES;
use crate::protocol::peer::Answer;
use crate::protocol::{BROKEN, RpcError};
use serde_json::{Value, json};
use std::sync::Arc;

pub(super) fn initialize(relay: &Relay, mut params: Value) -> Answer {
    // It is this version's fields that we know to be harmless.
    params["protocolVersion"] = json!(PROTOCOL_VERSION);
    params["clientCapabilities"] = json!({});
    let offer = relay.ask_agent("initialize", params, SHORT_REQUEST_TIMEOUT)?;

    if offer["protocolVersion"] != PROTOCOL_VERSION {
        let cause = format!("the agent does not speak version {PROTOCOL_VERSION} of ACP");
        return Err(RpcError::new(BROKEN, cause));
    }

    let mut shown = relay.cut_to(&schema::OFFER, &offer)?;
    shown["authMethods"] = json!([]);
    let _ = relay.offer.set(offer);
    Ok(shown)
}

/// Serves `session/new`, `session/load`, `session/resume` and `session/fork`, with the reply.
pub(super) fn open(relay: &Arc<Relay>, request_id: Value, method: &str, params: Value) {
    let source = params["sessionId"].as_str().unwrap_or_default().to_owned();
    if source.len() > MAX_ID_BYTES {
        let cause = format!("a session's id may have {MAX_ID_BYTES} bytes");
        return relay.editor().reply(request_id, Err(invalid(cause)));
    }

    let (method, replay) = method_for_agent(relay, method);
    let loaded = replay.map(|_| source.as_str());

    let begun = relay.sessions().begin_opening(loaded.zip(replay));
    if let Err(cause) = begun {
        return relay.editor().reply(request_id, Err(invalid(cause)));
    }
    let opened = open_in_agent(relay, method, params, loaded);

    // Held until the editor has all, so that no later update gets ahead.
    let mut sessions = relay.sessions();
    match opened {
        Ok((session, result)) => {
            let is_new = method == "session/new" || sessions.is_new(&source);
            relay.editor().reply(request_id, Ok(result));
            for update in sessions.add(&session, is_new) {
                updates::send(relay, &session, update);
            }
        }
        Err(error) => relay.editor().reply(request_id, Err(error)),
    }
    sessions.end_opening(loaded);
}

/// The method, and what becomes of the history if it opens a session that exists.
fn method_for_agent<'a>(relay: &Relay, method: &'a str) -> (&'a str, Option<Replay>) {
    let offer = relay.offer.get().unwrap_or(&Value::Null);
    let can_load = offer["agentCapabilities"]["loadSession"] == true;

    match method {
        "session/load" => (method, Some(Replay::Shown)),
        // Vibe keeps a session's mode, and tells it only after a load.
        "session/resume" if can_load => ("session/load", Some(Replay::Dropped)),
        "session/resume" => (method, Some(Replay::Dropped)),
        _ => (method, None),
    }
}

/// Returns the session's id, and the result for the editor.
fn open_in_agent(
    relay: &Relay,
    method: &str,
    mut params: Value,
    loaded: Option<&str>,
) -> Result<(String, Value), RpcError> {
    let from = params["sessionId"]
        .as_str()
        .filter(|_| method == "session/fork");
    let from = from.map(str::to_owned);

    replace_mcp_servers(relay, &mut params);
    let mut result = relay.cut(&ask_with_login(relay, method, params)?)?;

    let session = loaded.or(result["sessionId"].as_str());
    let Some(session) = session.filter(|id| id.len() <= MAX_ID_BYTES) else {
        let cause = format!("the session has no id of at most {MAX_ID_BYTES} bytes");
        return Err(RpcError::new(BROKEN, cause));
    };
    let session = session.to_owned();

    if let Some(switch) = modes::hide(&mut result) {
        // If it was open before, it must take no more prompts.
        updates::switch_to_asking(relay, &session, switch)
            .inspect_err(|_| relay.sessions().remove(&session))?;
    }
    relay
        .queue
        .set_id(&session, from.as_deref(), relay.pin.as_deref());
    Ok((session, result))
}

/// The editor's entries may hold its keys, and their tools would not meet the rules.
fn replace_mcp_servers(relay: &Relay, params: &mut Value) {
    let count = params["mcpServers"].as_array().map_or(0, Vec::len);
    if count > 0 {
        (relay.warn)(&format!(
            "the agent does not get the editor's MCP servers ({count}): \
             name them in the config, or with --mcp-config"
        ));
    }
    params["mcpServers"] = json!(relay.mcp_servers);
}

/// The editor is shown no way to log in, so we do that as for a single prompt.
fn ask_with_login(relay: &Relay, method: &str, params: Value) -> Answer {
    match relay.ask_agent(method, params.clone(), OPENING_TIMEOUT) {
        Err(error) if error.code() == LOGIN_REQUIRED => {}
        answer => return answer,
    }

    let offer = relay.offer.get().unwrap_or(&Value::Null);
    let way = login::only_method(&offer["authMethods"]);
    let way = way.map_err(|end| RpcError::new(BROKEN, end.reason()))?;
    relay.ask_agent(
        "authenticate",
        json!({"methodId": way}),
        SHORT_REQUEST_TIMEOUT,
    )?;
    relay.ask_agent(method, params, OPENING_TIMEOUT)
}
