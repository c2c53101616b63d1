//! What ends a whole conversation from outside: the run's end, a signal, or a part that fails.

use super::turn_end::TurnEnd;
use crate::host::Gate;
use crate::sys;
use crate::sys::fd::{self, Watch};
use crossbeam_channel::{Receiver, Sender, bounded};
use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;

pub(super) struct Stops {
    gate: Gate,
    pub(super) stopper: Stopper,
    pub(super) requests: Receiver<TurnEnd>,
    /// The host may run many agents, so the watching thread must end with its own.
    _keeps_watching: PipeWriter,
}

/// Lets another thread end the conversation.
#[derive(Clone)]
pub(super) struct Stopper(Sender<TurnEnd>);

impl Stopper {
    pub(super) fn stop(&self, end: TurnEnd) {
        // If there is no room, an earlier request waits, and only the first counts.
        let _ = self.0.try_send(end);
    }
}

impl Stops {
    /// The agent's thread waits on channels, so another watches the run's end and `interrupt`.
    pub(super) fn watch(gate: Gate, interrupt: OwnedFd) -> io::Result<Self> {
        let (is_over, keeps_watching) = io::pipe()?;
        let (sender, requests) = bounded(1);
        let stopper = Stopper(sender);
        let stops = Self {
            gate: gate.clone(),
            stopper: stopper.clone(),
            requests,
            _keeps_watching: keeps_watching,
        };

        sys::thread("stop", move || {
            // An agent that could not be stopped later must not go on, so an error stops it too.
            let mut watches = [
                Watch::read(gate.ended()),
                Watch::read(&interrupt),
                Watch::read(&is_over),
            ];
            let _ = fd::poll(&mut watches, None);

            match gate.end_message() {
                Some(message) => stopper.stop(TurnEnd::Cancelled(message)),
                None => stopper.stop(TurnEnd::Interrupted),
            }
        })?;
        Ok(stops)
    }

    /// A reason to stop that has not been acted on yet.
    pub(super) fn take_pending(&self) -> Option<TurnEnd> {
        match self.gate.end_message() {
            Some(message) => Some(TurnEnd::Cancelled(message)),
            None => self.requests.try_recv().ok(),
        }
    }
}
