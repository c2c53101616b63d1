//! Which TUI is attached. A new one replaces the old.

use super::wire::Wire;
use crate::sys::{Pid, lock};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

const MAX_REPLACED: usize = 64;

#[derive(Default)]
pub(super) struct Seat(Mutex<Option<Holder>>);

struct Holder {
    wire: Arc<Wire>,
    process: Pid,
    /// A TUI that is cut off connects again by itself, and would throw its successor out.
    replaced: VecDeque<Pid>,
}

impl Seat {
    /// Whether this process has had to give way to one that is still attached.
    pub(super) fn is_closed_to(&self, process: Pid) -> bool {
        let holder = lock(&self.0);
        holder
            .as_ref()
            .is_some_and(|holder| holder.replaced.contains(&process))
    }

    pub(super) fn take(&self, wire: Arc<Wire>, process: Pid) {
        let mut holder = lock(&self.0);
        let mut replaced = VecDeque::new();

        if let Some(old) = holder.take() {
            old.wire.close("another TUI has attached");
            replaced = old.replaced;
            replaced.push_front(old.process);
            replaced.retain(|replaced| *replaced != process);
            replaced.truncate(MAX_REPLACED);
        }
        *holder = Some(Holder {
            wire,
            process,
            replaced,
        });
    }

    pub(super) fn leave(&self, wire: &Arc<Wire>) {
        lock(&self.0).take_if(|holder| Arc::ptr_eq(&holder.wire, wire));
    }

    pub(super) fn holder(&self) -> Option<Arc<Wire>> {
        Some(lock(&self.0).as_ref()?.wire.clone())
    }
}
