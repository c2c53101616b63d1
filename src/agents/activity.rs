//! Whether we are at work for the agent. While we are, its silence is no stall.

use crate::sys::lock;
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub(super) struct Activity(Mutex<State>);

struct State {
    open_work: usize,
    last_ended: Instant,
}

/// One piece of work, which has a deadline of its own. It ends when this is dropped.
pub(super) struct AtWork<'a>(&'a Activity);

impl Activity {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State {
            open_work: 0,
            last_ended: Instant::now(),
        }))
    }

    pub(super) fn begin(&self) -> AtWork<'_> {
        lock(&self.0).open_work += 1;
        AtWork(self)
    }

    pub(super) fn idle_time(&self) -> Duration {
        let state = lock(&self.0);
        if state.open_work > 0 {
            return Duration::ZERO;
        }
        state.last_ended.elapsed()
    }
}

impl Drop for AtWork<'_> {
    fn drop(&mut self) {
        let AtWork(Activity(state)) = self;

        let mut state = lock(state);
        state.open_work -= 1;
        state.last_ended = Instant::now();
    }
}
