//! How far the live lines have got. They have a thread of their own, and whoever prints records
//! beside them must not overtake it.
//!
//! A process has one screen, and so this state is global.

use crate::sys::lock;
use std::sync::{Condvar, Mutex};

/// The number of the last record that they are done with. `None` without live lines.
static SHOWN: Mutex<Option<u64>> = Mutex::new(None);
static HAS_MOVED: Condvar = Condvar::new();

pub(in crate::cli) fn note_shown(seq: u64) {
    *lock(&SHOWN) = Some(seq);
    HAS_MOVED.notify_all();
}

/// Waits for the lines up to this record. They may be stuck, or have missed it, so it gives up.
#[cfg(feature = "acp")]
pub(in crate::cli) fn wait_until_shown(seq: u64) {
    const MOST: std::time::Duration = std::time::Duration::from_secs(1);

    let is_behind = |shown: &mut Option<u64>| shown.is_some_and(|shown| shown < seq);
    drop(HAS_MOVED.wait_timeout_while(lock(&SHOWN), MOST, is_behind));
}
