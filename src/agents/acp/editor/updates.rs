//! Shows the editor the agent's updates, and keeps the agent out of the modes that do not ask.

use super::relay::Relay;
use super::schema;
use super::sessions::Replay;
use crate::agents::acp::modes::{self, Switch};
use crate::agents::exchange::SHORT_REQUEST_TIMEOUT;
use crate::outcome::FailureKind;
use crate::protocol::peer::Message;
use crate::protocol::{BROKEN, RpcError};
use crate::sys::lock;
use serde_json::{Value, json};
use std::sync::Arc;

/// These tell how a session is now. The other kinds make up its history.
const KINDS_OF_STATE: [&str; 5] = [
    "available_commands_update",
    "current_mode_update",
    "config_option_update",
    "session_info_update",
    "usage_update",
];

pub(super) fn show(relay: &Arc<Relay>, message: &Message) {
    let Some(session) = message.params["sessionId"].as_str() else {
        return;
    };
    let Some(update) = schema::UPDATE.cut(&message.params["update"], &relay.sandbox) else {
        return;
    };
    let kind = update["sessionUpdate"].as_str().unwrap_or_default();
    let is_history = !KINDS_OF_STATE.contains(&kind);

    let mut sessions = relay.sessions();
    match sessions.replay_of(session) {
        Some(Replay::Dropped) if is_history => return,
        Some(Replay::Shown) if is_history => {}
        None if sessions.is_open(session) => {}
        // An editor has no use for it before the reply that opens its session.
        _ => return sessions.hold(session, update, message.weight),
    }
    drop(sessions);

    send(relay, session, update);
}

/// The update must have been cut.
pub(super) fn send(relay: &Arc<Relay>, session: &str, mut update: Value) {
    if let Some(switch) = modes::hide(&mut update) {
        switch_soon(relay, session, switch);
    }

    // Held until it is sent, so that the seam has the editor's order.
    let mut seam = lock(&relay.seam);
    seam.guard(session, &mut update);
    let params = json!({"sessionId": session, "update": update});
    relay.editor().notify("session/update", params);
}

/// The thread that hears updates must not wait for the agent.
fn switch_soon(relay: &Arc<Relay>, session: &str, switch: Switch) {
    let session = session.to_owned();
    let work = move |relay: &Arc<Relay>| {
        if let Err(error) = switch_to_asking(relay, &session, switch) {
            relay.fail(FailureKind::Protocol, error.message().into());
        }
    };

    let started = relay.take_room(0).and_then(|room| relay.spawn(room, work));
    if let Err(error) = started {
        relay.fail(FailureKind::Protocol, not_asking(&error).message().into());
    }
}

pub(super) fn switch_to_asking(
    relay: &Relay,
    session: &str,
    mut switch: Switch,
) -> Result<(), RpcError> {
    switch.params["sessionId"] = json!(session);

    let answer = relay.ask_agent(switch.method, switch.params, SHORT_REQUEST_TIMEOUT);
    answer.map(drop).map_err(|error| not_asking(&error))
}

fn not_asking(error: &RpcError) -> RpcError {
    let cause = format!("the agent cannot be taken out of a mode that asks nothing: {error}");
    RpcError::new(BROKEN, cause)
}
