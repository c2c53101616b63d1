//! What all of the sandbox's processes that have ended have used.
//!
//! It is kept in a file in memory, so that the host reads it without waiting for the supervisor.

use crate::plan::Tally;
use crate::sys::process::Consumed;

/// The default one tells nobody. A fork takes that, to let go of the host's file.
#[derive(Default)]
pub(super) struct Total {
    consumed: Consumed,
    tally: Option<Tally>,
}

impl Total {
    pub(super) fn kept_in(tally: Tally) -> Self {
        Self {
            consumed: Consumed::default(),
            tally: Some(tally),
        }
    }

    pub(super) fn add(&mut self, consumed: Consumed) {
        self.consumed.add(consumed);
        if let Some(tally) = &self.tally {
            // Each write holds the whole total, so the next one makes up for a failure.
            let _ = tally.write(self.consumed);
        }
    }
}
