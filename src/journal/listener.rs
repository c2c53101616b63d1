//! Hands records to the embedder's closure on a thread of its own. One that falls behind holds up
//! the journal, and so every call, once for a second. After that it misses records.

use super::record::Record;
use crate::error::{Error, Result};
use crate::sys::{self, lock};
use crossbeam_channel::{Receiver, bounded};
use serde_json::Value;
use std::collections::VecDeque;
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
    queue: Arc<Queue>,
    /// Disconnects when the thread has ended.
    done: Receiver<()>,
    /// It has kept us waiting once, and gets no more of our time until it catches up.
    is_behind: bool,
    missed: u64,
    pub(super) need: Need,
}

impl Listener {
    pub(crate) fn start(mut hear: Hear, need: Need) -> io::Result<Self> {
        let queue = Arc::new(Queue::default());
        let (alive, done) = bounded(0);

        let threads_queue = queue.clone();
        sys::thread("listener", move || {
            while let Some(record) = threads_queue.take() {
                // A panic over one record must not cost the rest.
                let _ = catch_unwind(AssertUnwindSafe(|| hear(&record)));
            }

            // What the closure holds, such as a file to flush, is dropped before `close` returns.
            drop(hear);
            drop(alive);
        })?;
        Ok(Self {
            queue,
            done,
            is_behind: false,
            missed: 0,
            need,
        })
    }

    pub(super) fn tell(&mut self, record: Record) {
        if self.queue.length() == 0 {
            self.is_behind = false;
        }

        let wait = if self.is_behind {
            Duration::ZERO
        } else {
            WAIT_FOR_ROOM
        };
        let bytes = bytes_in_memory(record.json()) + record.line().len();
        if !self.queue.add_within(Queued { record, bytes }, wait) {
            self.is_behind = true;
            self.missed += 1;
        }
    }

    pub(super) fn close(self) -> Result<()> {
        self.queue.close();
        let _ = self.done.recv_timeout(WAIT_AT_CLOSE);

        // Those that are still queued are heard only if the process lives long enough.
        let queued = self.queue.length();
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

impl Drop for Listener {
    fn drop(&mut self) {
        self.queue.close();
    }
}

/// The records that the listener has yet to hear.
#[derive(Default)]
struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    records: VecDeque<Queued>,
    /// Of all the records together.
    bytes: usize,
    is_closed: bool,
}

struct Queued {
    record: Record,
    bytes: usize,
}

impl Queue {
    /// Returns false, and drops the record, if there is no room for it in time.
    fn add_within(&self, new: Queued, wait: Duration) -> bool {
        let is_full = |state: &mut State| {
            let count = state.records.len();
            let has_too_many_bytes = count > 0 && state.bytes + new.bytes > MAX_QUEUED_BYTES;
            count == MAX_QUEUED || has_too_many_bytes
        };
        let (mut state, waited) = self
            .changed
            .wait_timeout_while(lock(&self.state), wait, is_full)
            .unwrap_or_else(PoisonError::into_inner);
        if waited.timed_out() {
            return false;
        }

        state.bytes += new.bytes;
        state.records.push_back(new);
        self.changed.notify_all();
        true
    }

    /// Waits for the oldest record. There is none once the queue is closed and empty.
    fn take(&self) -> Option<Record> {
        let is_idle = |state: &mut State| state.records.is_empty() && !state.is_closed;
        let mut state = self
            .changed
            .wait_while(lock(&self.state), is_idle)
            .unwrap_or_else(PoisonError::into_inner);

        let Queued { record, bytes } = state.records.pop_front()?;
        state.bytes -= bytes;
        self.changed.notify_all();
        Some(record)
    }

    fn length(&self) -> usize {
        lock(&self.state).records.len()
    }

    fn close(&self) {
        lock(&self.state).is_closed = true;
        self.changed.notify_all();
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
            let queue = Queue::default();
            let add = || {
                let record = Record::new(Value::Null, Vec::new());
                queue.add_within(Queued { record, bytes }, Duration::ZERO)
            };

            for _ in 0..room_for {
                assert!(add());
            }
            assert!(!add());

            queue.take().unwrap();
            assert!(add());
        }
    }

    #[test]
    fn a_listener_that_is_dropped_hears_what_is_queued_and_ends() {
        let (sender, heard) = bounded(1);
        let hear = Box::new(move |record: &Record| sender.send(record.seq()).unwrap());
        let mut listener = Listener::start(hear, Need::Everything).unwrap();

        listener.tell(Record::new(serde_json::json!({"seq": 7}), Vec::new()));
        drop(listener);

        let next = || heard.recv_timeout(Duration::from_secs(60));
        assert_eq!(next(), Ok(7));
        assert!(next().unwrap_err().is_disconnected());
    }
}
