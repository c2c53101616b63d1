//! What a peer's owner and its two threads share: the open requests, the queue, and its end.

use super::batches::Batches;
use super::message::Answer;
use crate::sys::lock;
use crossbeam_channel::Sender;
use serde_json::Value;
use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Where to copy every line, and under which name.
pub(crate) type Trace = Option<(Arc<Mutex<File>>, &'static str)>;

/// How long a reply or a notification waits for room in the queue, unless the owner says otherwise.
pub(super) const DEFAULT_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Shared {
    /// The other side's input.
    pub(super) socket: UnixStream,
    trace: Trace,
    state: Mutex<State>,
    has_ended: Condvar,
}

#[derive(Default)]
struct State {
    last_id: u64,
    /// Where the answer to each of our open requests goes.
    waiting: HashMap<u64, Sender<Answer>>,
    /// The writer's queue of lines. Without it, the writer ends after what is queued.
    outgoing: Option<Sender<String>>,
    batches: Batches,
    /// Why the other side is gone.
    ended: Option<String>,
}

impl Shared {
    pub(super) fn new(socket: UnixStream, outgoing: Sender<String>, trace: Trace) -> Self {
        let state = State {
            outgoing: Some(outgoing),
            ..State::default()
        };

        Self {
            socket,
            trace,
            state: Mutex::new(state),
            has_ended: Condvar::new(),
        }
    }

    /// Returns whether there was room in the queue by the deadline.
    pub(super) fn enqueue(&self, mut json: String, deadline: Instant) -> bool {
        let Some(outgoing) = lock(&self.state).outgoing.clone() else {
            return false;
        };

        json.push('\n');
        outgoing.send_deadline(json, deadline).is_ok()
    }

    /// Nobody would hear that a reply or a notification was lost, so that ends the peer.
    pub(super) fn send_or_end(&self, json: String, deadline: Instant) {
        if self.ended().is_none() && !self.enqueue(json, deadline) {
            self.end_as_stalled();
        }
    }

    pub(super) fn close_queue(&self) {
        lock(&self.state).outgoing = None;
    }

    /// Has our replies to these requests sent together.
    pub(super) fn open_batch(&self, ids: &[&Value]) {
        lock(&self.state).batches.open(ids);
    }

    /// Sends our reply to a request, once its batch is complete. `None` is for one that gets none.
    pub(super) fn settle(&self, id: &Value, reply: Option<String>, deadline: Instant) {
        let due = lock(&self.state).batches.settle(id, reply);
        if let Some(json) = due {
            self.send_or_end(json, deadline);
        }
    }

    /// Returns the id of a new request. Ids start at 1.
    pub(super) fn open_request(&self, answer_to: Sender<Answer>) -> u64 {
        let mut state = lock(&self.state);
        state.last_id += 1;
        let id = state.last_id;

        // After the end no answer can come. The sender is then dropped, which says so at once.
        if state.ended.is_none() {
            state.waiting.insert(id, answer_to);
        }
        id
    }

    /// An answer that nobody waits for is dropped.
    pub(super) fn answer_request(&self, id: u64, answer: Answer) {
        let waiting = lock(&self.state).waiting.remove(&id);
        if let Some(answer_to) = waiting {
            let _ = answer_to.try_send(answer);
        }
    }

    pub(super) fn forget_request(&self, id: u64) {
        lock(&self.state).waiting.remove(&id);
    }

    /// Counts the other side as gone, and wakes all who wait for it. The first cause is kept.
    pub(super) fn end(&self, cause: String) {
        let mut state = lock(&self.state);
        state.ended.get_or_insert(cause);
        state.waiting.clear();
        self.has_ended.notify_all();
    }

    pub(super) fn wait_for_end(&self, wait: Duration) {
        let goes_on = |state: &mut State| state.ended.is_none();
        let (_state, _timeout) = self
            .has_ended
            .wait_timeout_while(lock(&self.state), wait, goes_on)
            .unwrap_or_else(PoisonError::into_inner);
    }

    pub(super) fn end_as_stalled(&self) {
        self.end("it has stopped reading".into());
    }

    pub(super) fn ended(&self) -> Option<String> {
        lock(&self.state).ended.clone()
    }

    /// `direction` is `>` for a line that we send, and `<` for one that we get.
    pub(super) fn trace(&self, direction: char, line: &[u8]) {
        write_trace(&self.trace, direction, line);
    }
}

pub(crate) fn write_trace(trace: &Trace, direction: char, line: &[u8]) {
    if let Some((file, name)) = trace {
        let entry = [format!("{name} {direction} ").as_bytes(), line].concat();
        let _ = lock(file).write_all(&entry);
    }
}
