//! Hands records to the embedder's closure on a thread of its own. One that falls behind holds up
//! the journal, and so every call, once for a second. After that it misses records.

use super::record::Record;
use crate::error::{Error, Result};
use crate::sys::{self, lock};
use crossbeam_channel::{Receiver, Sender, bounded};
use serde_json::Value;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

const MAX_QUEUED: usize = 256;
/// An empty queue takes a record of any size.
const MAX_QUEUED_BYTES: usize = 16 << 20;
/// How long a record waits for room in a full queue, before the listener misses it.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(1);
/// How long the listener gets to hear the last records.
const WAIT_AT_CLOSE: Duration = Duration::from_secs(2);

pub(crate) type Hear = Box<dyn FnMut(&Record) + Send>;

/// What a listener needs to hear.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    /// Its close fails if it has missed a record.
    Everything,
    /// It only shows the run to whoever is looking.
    WhatItCan,
}

pub(crate) struct Listener {
    records: Sender<Queued>,
    backlog: Arc<Backlog>,
    /// Disconnects when the thread has ended.
    done: Receiver<()>,
    /// It has kept us waiting once, and gets no more of our time until it catches up.
    is_behind: bool,
    missed: u64,
    pub(super) need: Need,
}

struct Queued {
    record: Record,
    bytes: usize,
}

impl Listener {
    pub(crate) fn start(mut hear: Hear, need: Need) -> io::Result<Self> {
        let (records, queue) = bounded::<Queued>(MAX_QUEUED);
        let (alive, done) = bounded(0);
        let backlog = Arc::new(Backlog::default());

        let threads_backlog = backlog.clone();
        sys::thread("listener", move || {
            for Queued { record, bytes } in queue {
                threads_backlog.remove(bytes);

                // A panic over one record must not cost the rest.
                let _ = catch_unwind(AssertUnwindSafe(|| hear(&record)));
            }

            // What the closure holds, such as a file to flush, is dropped before `close` returns.
            drop(hear);
            drop(alive);
        })?;
        Ok(Self {
            records,
            backlog,
            done,
            is_behind: false,
            missed: 0,
            need,
        })
    }

    pub(super) fn tell(&mut self, record: Record) {
        if self.records.is_empty() {
            self.is_behind = false;
        }

        let wait = if self.is_behind {
            Duration::ZERO
        } else {
            WAIT_FOR_ROOM
        };
        let bytes = bytes_in_memory(record.json()) + record.line().len();
        if self.backlog.add_within(bytes, wait) {
            let _ = self.records.try_send(Queued { record, bytes });
        } else {
            self.is_behind = true;
            self.missed += 1;
        }
    }

    pub(super) fn close(self) -> Result<()> {
        drop(self.records);
        let _ = self.done.recv_timeout(WAIT_AT_CLOSE);

        // Those that are still queued are heard only if the process lives long enough.
        let queued = lock(&self.backlog.size).records;
        let missed = self.missed;
        let cause = match (missed, queued) {
            _ if self.need == Need::WhatItCan => return Ok(()),
            (0, 0) => return Ok(()),
            (_, 0) => format!("a listener has missed {missed} records"),
            (0, _) => format!("a listener has yet to hear {queued} records"),
            _ => format!("a listener has missed {missed} records, and has yet to hear {queued}"),
        };
        Err(Error::io(cause).help("make it quicker, or use a journal's sink, which is waited for"))
    }
}

/// How much the queue holds.
#[derive(Default)]
struct Backlog {
    size: Mutex<Size>,
    shrunk: Condvar,
}

#[derive(Default)]
struct Size {
    records: usize,
    bytes: usize,
}

impl Backlog {
    /// Counts a record in and returns true, if there is room for it in time.
    fn add_within(&self, bytes: usize, wait: Duration) -> bool {
        let is_full = |size: &mut Size| {
            let has_too_many_bytes = size.records > 0 && size.bytes + bytes > MAX_QUEUED_BYTES;
            size.records == MAX_QUEUED || has_too_many_bytes
        };
        let (mut size, _) = self
            .shrunk
            .wait_timeout_while(lock(&self.size), wait, is_full)
            .unwrap_or_else(PoisonError::into_inner);
        if is_full(&mut size) {
            return false;
        }

        size.records += 1;
        size.bytes += bytes;
        true
    }

    fn remove(&self, bytes: usize) {
        let mut size = lock(&self.size);
        size.records -= 1;
        size.bytes -= bytes;
        self.shrunk.notify_one();
    }
}

/// An estimate, which leaves out the spare room of strings and maps.
fn bytes_in_memory(value: &Value) -> usize {
    let held = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(bytes_in_memory).sum(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| size_of::<String>() + key.len() + bytes_in_memory(field))
            .sum(),
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    };
    size_of::<Value>() + held
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_queue_is_bounded_by_records_and_by_bytes() {
        for (bytes, room_for) in [(1, 256), (1 << 20, 16), (100 << 20, 1)] {
            let backlog = Backlog::default();
            for _ in 0..room_for {
                assert!(backlog.add_within(bytes, Duration::ZERO));
            }
            assert!(!backlog.add_within(bytes, Duration::ZERO));

            backlog.remove(bytes);
            assert!(backlog.add_within(bytes, Duration::ZERO));
        }
    }
}
