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
pub(super) struct ServerSlot {
    /// Never held during a wait.
    slot: Mutex<Slot>,
    /// Held while a server starts, so that calls which come together get the same one.
    start_turn: Mutex<()>,
}

#[derive(Default)]
struct Slot {
    server: Option<Arc<ForkServer>>,
    no_start_before: Option<Instant>,
    /// Whether [`ServerSlot::condemn`] was called since the latest start began.
    condemned: bool,
}

impl ServerSlot {
    /// The server, if one runs. It may still be loading.
    pub(super) fn running(&self) -> Option<Arc<ForkServer>> {
        let server = lock(&self.slot).server.clone()?;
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

        let _turn = lock(&self.start_turn);
        {
            let mut slot = lock(&self.slot);
            let is_paused = slot.no_start_before.is_some_and(|end| Instant::now() < end);
            if slot.server.is_some() || is_paused {
                return slot.server.clone();
            }
            slot.condemned = false;
        }

        // If it cannot be started, the call starts cold and says why.
        let server = Arc::new(start().ok()?);

        let mut slot = lock(&self.slot);
        if slot.condemned {
            server.condemn();
        }
        slot.server = Some(server.clone());
        Some(server)
    }

    /// Kills a server that has failed, so that a later call starts another.
    pub(super) fn retire(&self, server: &Arc<ForkServer>) {
        server.condemn();

        let mut slot = lock(&self.slot);
        let retired = slot.server.take_if(|held| Arc::ptr_eq(held, server));
        if retired.is_some() && !server.has_offered_a_fork() {
            slot.no_start_before = Some(after(PAUSE_AFTER_FAILED_START));
        }
    }

    /// Starts killing the server. It does not wait for one that is being started, which dies next.
    pub(super) fn condemn(&self) {
        let mut slot = lock(&self.slot);
        slot.condemned = true;
        if let Some(server) = &slot.server {
            server.condemn();
        }
    }

    pub(super) fn discard(&self) {
        // Killing waits, so it happens outside the lock.
        let server = lock(&self.slot).server.take();
        drop(server);
    }
}
