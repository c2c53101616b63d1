//! The editor as the agent's own thread holds it.

use super::relay::Relay;
use super::stdio::Stdio;
use super::{questions, requests, updates};
use crate::agents::wiring::{Warn, Wiring};
use crate::error::Result;
use crate::journal::AnsweredBy;
use crate::protocol::peer::Message;
use crate::sandbox::LocalHandle;
use crate::sys;
use serde_json::Value;
use std::sync::Arc;

#[derive(Clone)]
pub(in crate::agents::acp) struct Editor(Arc<Relay>);

impl Editor {
    /// Serves the editor from now on. Its sessions get `mcp_servers` in place of its own.
    pub(in crate::agents::acp) fn start(
        wiring: &Wiring,
        sandbox: &LocalHandle,
        mcp_servers: Vec<Value>,
        warn: Warn,
    ) -> Result<Self> {
        let (stdio, incoming) = Stdio::start(wiring.trace("editor"))?;
        let relay = Arc::new(Relay::new(wiring, stdio, sandbox, mcp_servers, warn));

        let approver = wiring.gate().approver(AnsweredBy::Editor);
        let asker = questions::Asker::new(relay.clone(), approver)?;
        sys::thread("editor-questions", move || asker.ask_until_end())?;

        let served = relay.clone();
        sys::thread("editor", move || requests::serve(&served, &incoming))?;
        Ok(Self(relay))
    }

    /// Notes whose turn begins. Returns whether it is the first of a new session.
    pub(in crate::agents::acp) fn begin_turn(&self, session: &str) -> bool {
        self.0.sessions().begin_turn(session)
    }

    /// Whether the session's updates tell of its past.
    pub(in crate::agents::acp) fn is_loading(&self, session: &str) -> bool {
        self.0.sessions().replay_of(session).is_some()
    }

    /// Takes the agent's `session/update`.
    pub(in crate::agents::acp) fn show(&self, update: &Message) {
        updates::show(&self.0, update);
    }

    /// For when every turn is done. The editor gets a moment to take its last replies.
    pub(in crate::agents::acp) fn finish(&self) {
        self.0.finish();
    }
}
