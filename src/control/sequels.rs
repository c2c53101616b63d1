//! Keeps the socket open at the host's end for the clients that are between two requests.
//!
//! A connection carries one request. So a client that prompts and then waits, or that follows the
//! events, is not connected for a moment, and would miss the end if that came just then.

use crate::call::after;
use crate::sys::lock;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

const TIME_TO_COME_BACK: Duration = Duration::from_secs(1);
/// Enough for a reply that is being written, and for one more request after it.
const MAX_STAY: Duration = Duration::from_secs(7);
const MAX_EXPECTED: usize = 256;

/// The request that is likely to follow a reply.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sequel {
    /// For this turn.
    Wait(u64),
    /// After this cursor.
    Events(u64),
}

#[derive(Default)]
pub(super) struct Sequels {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Each with the time at which it is given up, earliest first.
    expected: VecDeque<(Sequel, Instant)>,
    visits: usize,
}

/// One request, until its reply is written.
pub(super) struct Visit(Arc<Sequels>);

impl Sequels {
    pub(super) fn begin_visit(self: &Arc<Self>) -> Visit {
        lock(&self.state).visits += 1;
        Visit(self.clone())
    }

    /// Returns once no request is open or expected.
    pub(super) fn wait_for_all(&self) {
        let latest = after(MAX_STAY);
        let mut state = lock(&self.state);

        loop {
            let until = match state.expected.back() {
                _ if state.visits > 0 => latest,
                Some((_, given_up)) => latest.min(*given_up),
                None => return,
            };
            let left = until.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return;
            }

            let woken = self.changed.wait_timeout(state, left);
            (state, _) = woken.unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl Visit {
    pub(super) fn fulfils(&self, sequel: Sequel) {
        let expected = &mut lock(&self.0.state).expected;
        if let Some(place) = expected.iter().rposition(|(other, _)| *other == sequel) {
            expected.remove(place);
        }
    }

    pub(super) fn expect(&self, sequel: Sequel) {
        let expected = &mut lock(&self.0.state).expected;
        if expected.len() == MAX_EXPECTED {
            expected.pop_front();
        }
        expected.push_back((sequel, after(TIME_TO_COME_BACK)));
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        lock(&self.0.state).visits -= 1;
        self.0.changed.notify_all();
    }
}
