//! A counted resource that threads wait for: connections, bytes or handshakes.

use crate::sys::lock;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Instant;

pub(crate) struct Quota {
    pub(crate) total: usize,
    /// The sum of all shares. It never exceeds `total`.
    used: Mutex<usize>,
    freed: Condvar,
}

/// A part of a quota, given back when dropped.
pub(crate) struct Share {
    quota: Arc<Quota>,
    amount: usize,
}

impl Quota {
    pub(crate) fn new(total: usize) -> Arc<Self> {
        Arc::new(Self {
            total,
            used: Mutex::new(0),
            freed: Condvar::new(),
        })
    }

    /// Waits until so much is free. What is free already is given even after the deadline.
    pub(crate) fn take(self: &Arc<Self>, amount: usize, deadline: Instant) -> Option<Share> {
        let time_left = deadline.saturating_duration_since(Instant::now());
        let too_little_is_free = |used: &mut usize| amount > self.total - *used;

        let (mut used, wait) = self
            .freed
            .wait_timeout_while(lock(&self.used), time_left, too_little_is_free)
            .unwrap_or_else(PoisonError::into_inner);
        if wait.timed_out() {
            return None;
        }

        *used += amount;
        Some(Share {
            quota: Arc::clone(self),
            amount,
        })
    }
}

impl Share {
    /// Gives back all but `amount`. A share never grows.
    pub(crate) fn shrink_to(&mut self, amount: usize) {
        let freed = self.amount.saturating_sub(amount);
        self.amount -= freed;
        *lock(&self.quota.used) -= freed;

        // The waiters want different amounts, so each must look for itself.
        self.quota.freed.notify_all();
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_no_share_holds_can_be_taken() {
        let quota = Quota::new(10);
        let can_take = |amount| quota.take(amount, Instant::now()).is_some();

        let mut share = quota.take(7, Instant::now()).unwrap();
        assert!(can_take(3));
        assert!(!can_take(4));

        share.shrink_to(2);
        assert!(can_take(8));
        assert!(!can_take(9));

        drop(share);
        assert!(can_take(10));
        assert!(!can_take(11));
    }
}
