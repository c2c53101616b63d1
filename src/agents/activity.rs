//! Whether we are at work for the agent. While we are, its silence is no stall.

use crate::sys::lock;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

pub(super) struct Activity(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    work_ended: Condvar,
}

struct State {
    open_work: usize,
    last_ended: Instant,
}

/// One piece of work, which has a deadline of its own. It ends when this is dropped.
pub(super) struct AtWork(Arc<Shared>);

impl Activity {
    pub(super) fn new() -> Self {
        let state = State {
            open_work: 0,
            last_ended: Instant::now(),
        };
        Self(Arc::new(Shared {
            state: Mutex::new(state),
            work_ended: Condvar::new(),
        }))
    }

    pub(super) fn begin(&self) -> AtWork {
        lock(&self.0.state).open_work += 1;
        AtWork(self.0.clone())
    }

    /// Returns once no work is open, or after `most`.
    pub(super) fn wait_for_rest(&self, most: Duration) {
        let is_at_work = |state: &mut State| state.open_work > 0;
        drop(
            self.0
                .work_ended
                .wait_timeout_while(lock(&self.0.state), most, is_at_work),
        );
    }

    pub(super) fn idle_time(&self) -> Duration {
        let state = lock(&self.0.state);
        if state.open_work > 0 {
            return Duration::ZERO;
        }
        state.last_ended.elapsed()
    }
}

impl Drop for AtWork {
    fn drop(&mut self) {
        let AtWork(activity) = self;

        let mut state = lock(&activity.state);
        state.open_work -= 1;
        state.last_ended = Instant::now();
        activity.work_ended.notify_all();
    }
}
