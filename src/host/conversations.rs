//! The gate's part in conversations. Only a host whose sandbox was built for Codex or an ACP agent
//! has any.

use super::gate::Gate;
use super::state::Phase;
use super::status::Status;
use super::turns::TurnQueue;
use crate::error::{Code, Error, Result};
use crate::journal::{Events, Ring};
use std::sync::Arc;
use std::time::Duration;

impl Gate {
    /// A queue that nobody else can reach until it is [published](Self::publish).
    pub(crate) fn new_queue(&self, is_codex: bool) -> Arc<TurnQueue> {
        Arc::new(TurnQueue::new(self.run().clone(), is_codex))
    }

    pub(crate) fn publish(&self, queue: Arc<TurnQueue>) {
        self.queue_slot().fill(queue);
    }

    /// The conversation that began last. It waits a moment for the first.
    pub(crate) fn conversation(&self) -> Result<Arc<TurnQueue>> {
        self.queue_slot().get(self.run().journal.ring().is_some())
    }

    /// The records past a cursor. It waits at most so long for the first, and not past the close.
    pub(crate) fn events(&self, after: u64, most: Duration) -> Result<Events> {
        Ok(self.ring()?.read(after, most))
    }

    pub(crate) fn ring(&self) -> Result<&Ring> {
        let ring = self.run().journal.ring();
        ring.ok_or_else(|| Error::refusal(Code::Unsupported, "this host has no conversation"))
    }

    pub(crate) fn has_running_call_of(&self, turn: Option<u64>) -> bool {
        let state = self.run().state();
        let mut of_turn = state.open.values().filter(|open| open.turn == turn);
        of_turn.any(|open| matches!(open.phase, Phase::Running { .. }))
    }

    pub(super) fn with_conversation(&self, mut status: Status) -> Status {
        if let Some(ring) = self.run().journal.ring() {
            // Read first, so that whoever follows from here misses no change to what is shown.
            let cursor = ring.cursor();
            let shown = status.conversation.insert(self.queue_slot().status());
            shown.cursor = cursor;
        }
        status
    }
}
