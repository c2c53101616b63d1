//! The right to change a conversation, which one client at a time may hold.
//!
//! Numbers only rise, so a holder that was away too long finds out by its next request. They are
//! no secret: a lease keeps the owner's own clients apart, and keeps nobody out.

use crate::error::{Code, Error, Result};
use std::time::Instant;

#[derive(Default)]
pub(super) struct Leases {
    /// The latest number that was given out.
    pub(super) latest: u64,
    /// When that one expires, unless it was released.
    pub(super) expires: Option<Instant>,
}

impl Leases {
    fn live(&self) -> Option<u64> {
        let is_live = self.expires.is_some_and(|end| Instant::now() < end);
        is_live.then_some(self.latest)
    }

    /// For a request that needs the live lease, if there is one.
    pub(super) fn admit(&self, given: Option<u64>) -> Result<()> {
        let live = self.live();
        if given == live {
            return Ok(());
        }

        match given {
            Some(number) if live.is_none() || (1..self.latest).contains(&number) => {
                let cause = format!("lease {number} has expired, or was released or replaced");
                Err(Error::refusal(Code::Stale, cause))
            }
            _ => Err(Error::refusal(
                Code::Conflict,
                "another client holds the lease",
            )),
        }
    }
}
