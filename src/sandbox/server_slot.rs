//! Keeps a sandbox's one fork server: starts it on demand, and replaces one that has gone.

use super::fork_server::ForkServer;
use crate::call::after;
use crate::error::Result;
use crate::sys::lock;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A server that never worked would most likely fail again, and each try delays a call.
const PAUSE_AFTER_FAILED_START: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct ServerSlot(Mutex<Slot>);

#[derive(Default)]
struct Slot {
    server: Option<Arc<ForkServer>>,
    no_start_before: Option<Instant>,
}

impl ServerSlot {
    /// The server, if one runs. It may still be loading.
    pub(super) fn running(&self) -> Option<Arc<ForkServer>> {
        let server = lock(&self.0).server.clone()?;
        if server.has_exited() {
            self.retire(&server);
            return None;
        }
        Some(server)
    }

    pub(super) fn running_or_new(
        &self,
        start: impl FnOnce() -> Result<ForkServer>,
    ) -> Option<Arc<ForkServer>> {
        if let Some(server) = self.running() {
            return Some(server);
        }

        // Held while it starts, so that calls which come together get the same server.
        let mut slot = lock(&self.0);
        let is_paused = slot.no_start_before.is_some_and(|end| Instant::now() < end);
        if slot.server.is_none() && !is_paused {
            // If it cannot be started, the call starts cold and says why.
            slot.server = start().ok().map(Arc::new);
        }
        slot.server.clone()
    }

    /// Kills a server that has failed, so that a later call starts another.
    pub(super) fn retire(&self, server: &Arc<ForkServer>) {
        server.condemn();

        let mut slot = lock(&self.0);
        let retired = slot.server.take_if(|held| Arc::ptr_eq(held, server));
        if retired.is_some() && !server.has_offered_a_fork() {
            slot.no_start_before = Some(after(PAUSE_AFTER_FAILED_START));
        }
    }

    /// Starts killing the server. It never waits, not even for a server that is being started.
    pub(super) fn condemn(&self) {
        if let Ok(slot) = self.0.try_lock()
            && let Some(server) = &slot.server
        {
            server.condemn();
        }
    }

    pub(super) fn discard(&self) {
        // Killing waits, so it happens outside the lock.
        let server = lock(&self.0).server.take();
        drop(server);
    }
}
