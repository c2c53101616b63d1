//! What a peer's owner and its two threads share: the open requests, and whether it has ended.

use super::message::Answer;
use crate::sys::lock;
use crossbeam_channel::Sender;
use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

/// Where to copy every line, and under which name.
pub(crate) type Trace = Option<(Arc<Mutex<File>>, &'static str)>;

pub(super) struct Shared {
    /// The other side's input.
    pub(super) socket: UnixStream,
    trace: Trace,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    /// Where the answer to each of our open requests goes.
    waiting: HashMap<u64, Sender<Answer>>,
    /// Why the other side is gone.
    ended: Option<String>,
}

impl Shared {
    pub(super) fn new(socket: UnixStream, trace: Trace) -> Self {
        Self {
            socket,
            trace,
            state: Mutex::default(),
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
    }

    pub(super) fn end_as_stalled(&self) {
        self.end("it has stopped reading".into());
    }

    pub(super) fn ended(&self) -> Option<String> {
        lock(&self.state).ended.clone()
    }

    /// `direction` is `>` for a line that we send, and `<` for one that we get.
    pub(super) fn trace(&self, direction: char, line: &[u8]) {
        if let Some((file, name)) = &self.trace {
            let entry = [format!("{name} {direction} ").as_bytes(), line].concat();
            let _ = lock(file).write_all(&entry);
        }
    }
}
