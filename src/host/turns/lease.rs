//! The right to change a conversation, which one client at a time may hold.
//!
//! Numbers only rise, so a holder that was away too long finds out by its next request. They are
//! no secret: a lease keeps the owner's own clients apart, and keeps nobody out.

use crate::error::{Code, Error, Result};
use serde::Serialize;
use std::time::Instant;

#[derive(Default)]
pub(super) struct Leases {
    /// The latest number that was given out.
    pub(super) latest: u64,
    /// When that one expires, unless it was released.
    pub(super) expires: Option<Instant>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct LiveLease {
    lease: u64,
    /// Until it expires, rounded up.
    seconds: u64,
}

impl Leases {
    pub(super) fn live(&self) -> Option<LiveLease> {
        let left = self.expires?.saturating_duration_since(Instant::now());
        (!left.is_zero()).then_some(LiveLease {
            lease: self.latest,
            seconds: left.as_secs_f64().ceil() as u64,
        })
    }

    /// For a request that needs the live lease, if there is one.
    pub(super) fn admit(&self, given: Option<u64>) -> Result<()> {
        let live = self.live();
        if given == live.map(|live| live.lease) {
            return Ok(());
        }

        match given {
            Some(number) if live.is_none() || (1..self.latest).contains(&number) => {
                let cause = format!("lease {number} has expired, or was released or replaced");
                Err(Error::refusal(Code::Stale, cause))
            }
            _ => {
                let seconds = live.map_or(0, |live| live.seconds);
                let cause = format!(
                    "another client holds the lease, which ends in {seconds} s; \
                     `ctl lease --force --seconds N` takes it over"
                );
                Err(Error::refusal(Code::Conflict, cause))
            }
        }
    }
}
