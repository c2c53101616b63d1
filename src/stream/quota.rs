//! A counted resource that threads wait for: connections, bytes or handshakes.

use crate::sys::lock;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Instant;

pub(crate) struct Quota {
    pub(crate) total: usize,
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

    pub(crate) fn take(self: &Arc<Self>, amount: usize, deadline: Instant) -> Option<Share> {
        let left = deadline.saturating_duration_since(Instant::now());
        let lacking = |used: &mut usize| amount > self.total - *used;
        let (mut used, wait) = self
            .freed
            .wait_timeout_while(lock(&self.used), left, lacking)
            .unwrap_or_else(PoisonError::into_inner);
        if wait.timed_out() {
            return None;
        }
        *used += amount;
        Some(Share {
            quota: self.clone(),
            amount,
        })
    }
}

impl Share {
    pub(crate) fn shrink_to(&mut self, amount: usize) {
        let freed = self.amount.saturating_sub(amount);
        self.amount -= freed;
        *lock(&self.quota.used) -= freed;
        self.quota.freed.notify_all();
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
