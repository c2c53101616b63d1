//! Hands records to the embedder's closure on a thread of its own, so that it cannot stall a call.

use crate::sys;
use crossbeam_channel::{Receiver, Sender, bounded};
use serde_json::Value;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

const MAX_QUEUED: usize = 256;
/// How long a record waits for room in a full queue, before the listener misses it.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(1);
/// How long the listener gets to hear the last records.
const WAIT_AT_CLOSE: Duration = Duration::from_secs(2);

pub(crate) type OnRecord = Box<dyn FnMut(&Value) + Send>;

pub(crate) struct Listener {
    records: Sender<Value>,
    /// Disconnects when the thread has ended.
    done: Receiver<()>,
    /// It has kept us waiting once, and gets no more of our time until it catches up.
    is_behind: bool,
}

impl Listener {
    pub(crate) fn start(mut hear: OnRecord) -> io::Result<Self> {
        let (records, queue) = bounded::<Value>(MAX_QUEUED);
        let (alive, done) = bounded(0);

        sys::thread("listener", move || {
            for record in queue {
                // A panic over one record must not cost the rest.
                let _ = catch_unwind(AssertUnwindSafe(|| hear(&record)));
            }

            // What the closure holds, such as a file to flush, is dropped before `close` returns.
            drop(hear);
            drop(alive);
        })?;
        Ok(Self {
            records,
            done,
            is_behind: false,
        })
    }

    pub(super) fn tell(&mut self, record: Value) {
        if self.records.is_empty() {
            self.is_behind = false;
        }

        let wait = if self.is_behind {
            Duration::ZERO
        } else {
            WAIT_FOR_ROOM
        };
        if self.records.send_timeout(record, wait).is_err() {
            self.is_behind = true;
        }
    }

    pub(super) fn close(self) {
        drop(self.records);
        let _ = self.done.recv_timeout(WAIT_AT_CLOSE);
    }
}
