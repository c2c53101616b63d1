//! Where a host keeps its conversation, for the owner's socket and the status to find.

use super::queue::TurnQueue;
use super::state::ConversationStatus;
use crate::error::{Code, Error, Result};
use crate::sys::lock;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

/// The owner's socket is bound a moment before the conversation is made.
const WAIT_FOR_FIRST: Duration = Duration::from_secs(5);

/// It has the conversation that began last.
#[derive(Default)]
pub(crate) struct QueueSlot {
    queue: Mutex<Option<Arc<TurnQueue>>>,
    filled: Condvar,
}

impl QueueSlot {
    pub(crate) fn fill(&self, queue: Arc<TurnQueue>) {
        *lock(&self.queue) = Some(queue);
        self.filled.notify_all();
    }

    pub(crate) fn get(&self, is_expected: bool) -> Result<Arc<TurnQueue>> {
        let is_awaited = |queue: &mut Option<_>| is_expected && queue.is_none();
        drop(
            self.filled
                .wait_timeout_while(lock(&self.queue), WAIT_FOR_FIRST, is_awaited),
        );

        let queue = lock(&self.queue).clone();
        queue.ok_or_else(|| Error::refusal(Code::Unsupported, "this host has no conversation"))
    }

    pub(crate) fn status(&self) -> ConversationStatus {
        let queue = lock(&self.queue).clone();
        queue
            .map(|queue| queue.state().status())
            .unwrap_or_default()
    }
}
