//! Hands records to the embedder's closure on a thread of its own, so that it cannot stall a call.

use crossbeam_channel::{Receiver, Sender, bounded};
use serde_json::Value;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

const MAX_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Listener {
    records: Sender<Value>,
    /// Disconnects when the thread has ended.
    done: Receiver<()>,
    /// It has kept us waiting once, and gets no more of our time until it catches up.
    behind: bool,
}

impl Listener {
    pub(crate) fn start(mut hear: Box<dyn FnMut(&Value) + Send>) -> std::io::Result<Self> {
        let ((records, queue), (alive, done)) = (bounded::<Value>(256), bounded(0));
        crate::sys::thread("listener", move || {
            queue
                .iter()
                .for_each(|record| drop(catch_unwind(AssertUnwindSafe(|| hear(&record)))));
            drop((hear, alive));
        })?;
        Ok(Self {
            records,
            done,
            behind: false,
        })
    }

    pub(super) fn tell(&mut self, record: Value) {
        self.behind &= !self.records.is_empty();
        self.behind |= self
            .records
            .send_timeout(
                record,
                if self.behind {
                    Duration::ZERO
                } else {
                    MAX_WAIT
                },
            )
            .is_err();
    }

    pub(super) fn close(self) {
        drop(self.records);
        let _ = self.done.recv_timeout(2 * MAX_WAIT);
    }
}
