//! What an agent is connected to for as long as it lives: the queue, the gateway and the trace.

use super::gateway::Gateway;
use super::stops::Stops;
use super::turn_end::TurnEnd;
use crate::error::Result;
use crate::host::{Gate, TurnQueue};
use crate::outcome::FailureKind;
use crate::protocol::peer::Trace;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// `result` and `stop` repeat the id, and the disk has only so much room set aside for them.
pub(super) const MAX_ID_BYTES: usize = 256;

/// Tells the owner of something that does not stop the run.
pub(crate) type Warn = fn(&str);

/// Where the conversation comes from.
#[derive(Clone)]
pub(crate) enum Opening {
    New,
    /// The earlier one with this id is carried on.
    Resume(String),
    /// It begins as a copy of the one with this id.
    Fork(String),
    /// An editor on our stdio opens an ACP agent's sessions, and each prompt names its own.
    LeftToEditor(Warn),
}

impl Opening {
    /// The conversation that it carries on or copies.
    pub(super) fn earlier(&self) -> Option<&str> {
        self.resumed().or(self.forked())
    }

    pub(super) fn resumed(&self) -> Option<&str> {
        match self {
            Self::Resume(id) => Some(id),
            Self::New | Self::Fork(_) | Self::LeftToEditor(_) => None,
        }
    }

    pub(super) fn forked(&self) -> Option<&str> {
        match self {
            Self::Fork(id) => Some(id),
            Self::New | Self::Resume(_) | Self::LeftToEditor(_) => None,
        }
    }
}

pub(crate) struct Settings {
    pub(crate) opening: Opening,
    /// How long the agent may be silent while we wait for it.
    pub(crate) stall: Duration,
    /// How long the conversation may go without a turn.
    pub(crate) idle: Option<Duration>,
    /// The digest of the listing that the agent's files have matched.
    pub(crate) pin: Option<String>,
}

pub(crate) struct Wiring {
    pub(super) settings: Settings,
    pub(super) queue: Arc<TurnQueue>,
    pub(super) gateway: Arc<Gateway>,
    pub(super) stops: Stops,
    /// Gets a copy of every line that we exchange with the agent.
    trace: Option<Arc<Mutex<File>>>,
}

impl Wiring {
    /// The agent is stopped when the run ends, or when `interrupt` becomes readable.
    pub(crate) fn new(
        gate: &Gate,
        queue: Arc<TurnQueue>,
        settings: Settings,
        trace: Option<File>,
        interrupt: OwnedFd,
    ) -> Result<Self> {
        Ok(Self {
            settings,
            queue,
            gateway: Arc::new(Gateway::new(gate.clone())?),
            stops: Stops::watch(gate.clone(), interrupt)?,
            trace: trace.map(|file| Arc::new(Mutex::new(file))),
        })
    }

    /// Records the agent's name for the conversation, with where it and the agent come from.
    pub(super) fn set_id(&self, id: &str) -> Result<(), TurnEnd> {
        if id.len() > MAX_ID_BYTES {
            let cause = format!(
                "the conversation has an id of {} bytes, and may have {MAX_ID_BYTES}",
                id.len()
            );
            return Err(TurnEnd::failed(FailureKind::Protocol, cause));
        }

        let Settings { opening, pin, .. } = &self.settings;
        self.queue.set_id(id, opening.forked(), pin.as_deref());
        Ok(())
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
