//! What lasts while we talk to an agent: the conversation's id, the gateway and the trace.

use super::gateway::Gateway;
use super::turn::Turn;
use crate::host::Gate;
use crate::protocol::peer::Trace;
use std::fs::File;
use std::sync::{Arc, Mutex};

pub(crate) struct Conversation {
    /// The id of an earlier conversation that the owner wants to carry on.
    pub(super) resume: Option<String>,
    /// The agent's name for the conversation, once it has opened it.
    pub(super) id: Option<String>,
    pub(super) gateway: Arc<Gateway>,
    /// Gets a copy of every line that we exchange with the agent.
    trace: Option<Arc<Mutex<File>>>,
}

impl Conversation {
    /// The agent's calls are cancelled with `turn`.
    pub(crate) fn new(
        gate: &Gate,
        turn: &Turn,
        resume: Option<String>,
        trace: Option<File>,
    ) -> Self {
        Self {
            resume,
            id: None,
            gateway: Arc::new(Gateway::new(gate.clone(), turn.hangup(), turn.activity())),
            trace: trace.map(|file| Arc::new(Mutex::new(file))),
        }
    }

    pub(crate) fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    pub(super) fn gate(&self) -> &Gate {
        self.gateway.gate()
    }

    /// The trace for one connection, whose lines begin with `label`.
    pub(super) fn trace(&self, label: &'static str) -> Trace {
        let file = self.trace.clone()?;
        Some((file, label))
    }
}
