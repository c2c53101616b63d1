//! Waiting for an event, with a bound.

use std::thread;
use std::time::{Duration, Instant};

/// Only a failing test ever waits this long.
pub const LONG: Duration = Duration::from_secs(90);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Returns as soon as the event has happened, and fails the test if it never does.
#[track_caller]
pub fn until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < LONG, "it never happened: {what}");
        thread::sleep(POLL_INTERVAL);
    }
}
