//! An agent's place on a host, for as long as it runs.

use super::interrupt::OnInterrupt;
use super::run::Run;
use crate::error::Result;
use crate::sys::fd::Event;
use crate::sys::lock;
use std::mem;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex};

const MAX_WAITING_SIGNALS: usize = 16;

/// It keeps the interrupts that come for the agent, and is readable while one waits. A close waits
/// for it to be dropped.
pub(crate) struct RunningAgent {
    run: Arc<Run>,
    signals: Arc<Signals>,
    _listening: [OnInterrupt; 2],
}

struct Signals {
    waiting: Mutex<Vec<i32>>,
    has_any: Event,
}

impl Signals {
    fn keep(&self, signal: i32) {
        // If there is no room, those that wait already will stop the agent.
        let mut waiting = lock(&self.waiting);
        if waiting.len() < MAX_WAITING_SIGNALS {
            waiting.push(signal);
        }
        self.has_any.set();
    }
}

impl RunningAgent {
    pub(super) fn begin(run: &Arc<Run>) -> Result<Self> {
        let signals = Arc::new(Signals {
            waiting: Mutex::default(),
            has_any: Event::new()?,
        });

        let keeper = signals.clone();
        let keep = move |signal| keeper.keep(signal);
        let listening = [
            run.interrupts.listen(keep.clone()),
            run.agent_interrupts.listen(keep),
        ];

        run.state().running_agents += 1;
        Ok(Self {
            run: run.clone(),
            signals,
            _listening: listening,
        })
    }

    /// The signals that have come since the last call.
    pub(crate) fn take_signals(&self) -> Vec<i32> {
        // Cleared first, so that one which comes meanwhile sets it again.
        self.signals.has_any.clear();
        mem::take(&mut lock(&self.signals.waiting))
    }
}

impl AsFd for RunningAgent {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.signals.has_any.as_fd()
    }
}

impl Drop for RunningAgent {
    fn drop(&mut self) {
        self.run.state().running_agents -= 1;
        self.run.announce_change();
    }
}
