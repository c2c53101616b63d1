//! The requests about the lease.

use super::queue::{TurnQueue, has_ended};
use crate::call::after;
use crate::error::{Code, Error, Result};
use crate::journal::NewRecord;
use std::time::Duration;

impl TurnQueue {
    /// For a request that needs no lease, but has named one.
    pub(crate) fn check_lease(&self, given: u64) -> Result<()> {
        self.state().leases.admit(Some(given))
    }

    /// Takes, renews or releases the lease. Returns the one that is live afterwards.
    pub(crate) fn lease(
        &self,
        time: Duration,
        given: Option<u64>,
        force: bool,
    ) -> Result<Option<u64>> {
        let _changing = self.begin_change();

        let state = self.state();
        if let Some(why) = &state.ended {
            return Err(has_ended(why));
        }
        if state.is_editors {
            let cause = "an editor cannot hold a lease, so one would lock it out";
            return Err(Error::refusal(Code::Unsupported, cause));
        }
        if given.is_some() || !force {
            state.leases.admit(given)?;
        }
        let next = state.leases.latest + 1;
        drop(state);

        let lease = match given {
            None if time.is_zero() && !force => {
                let cause = "0 seconds release a lease, and none was named";
                return Err(Error::refusal(Code::Invalid, cause));
            }
            _ if time.is_zero() => None,
            Some(renewed) if !force => Some(renewed),
            _ => Some(next),
        };

        // A renewal changes no holder, and a record of each would crowd out the rest.
        let is_renewal = lease.is_some() && lease == given;
        if !is_renewal {
            self.record(&NewRecord::Lease { lease })?;
        }

        let leases = &mut self.state().leases;
        leases.latest = lease.unwrap_or(leases.latest);
        leases.expires = lease.map(|_| after(time));
        Ok(lease)
    }
}
