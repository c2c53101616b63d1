//! An agent's place on a host, for as long as it runs.

use super::interrupt::OnInterrupt;
use super::run::Run;
use crate::error::Result;
use crate::sys::fd::Event;
use crossbeam_channel::{Receiver, bounded};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

const MAX_WAITING_SIGNALS: usize = 16;

/// It keeps the interrupts that come for the agent, and is readable while one waits. A close waits
/// for it to be dropped.
pub(crate) struct RunningAgent {
    run: Arc<Run>,
    signals: Receiver<i32>,
    has_signal: Arc<Event>,
    _listening: [OnInterrupt; 2],
}

impl RunningAgent {
    pub(super) fn begin(run: &Arc<Run>) -> Result<Self> {
        let (sender, signals) = bounded(MAX_WAITING_SIGNALS);
        let has_signal = Arc::new(Event::new()?);

        let announce = has_signal.clone();
        let keep = move |signal| {
            // If there is no room, those that wait already will stop the agent.
            let _ = sender.try_send(signal);
            announce.set();
        };
        let listening = [
            run.interrupts.listen(keep.clone()),
            run.agent_interrupts.listen(keep),
        ];

        run.state().running_agents += 1;
        Ok(Self {
            run: run.clone(),
            signals,
            has_signal,
            _listening: listening,
        })
    }

    /// The signals that have come since the last call.
    pub(crate) fn take_signals(&self) -> Vec<i32> {
        // Cleared first, so that one which comes meanwhile sets it again.
        self.has_signal.clear();
        self.signals.try_iter().take(MAX_WAITING_SIGNALS).collect()
    }
}

impl AsFd for RunningAgent {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.has_signal.as_fd()
    }
}

impl Drop for RunningAgent {
    fn drop(&mut self) {
        self.run.state().running_agents -= 1;
        self.run.announce_change();
    }
}
