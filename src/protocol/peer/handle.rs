//! A peer as its owner uses it: requests, notifications and replies.

use super::message::{Answer, Message};
use super::reader::read_until_end;
use super::shared::{DEFAULT_PATIENCE, Shared, Trace};
use super::writer::write_until_end;
use crate::call::after;
use crate::protocol::codes::{BROKEN, UNKNOWN_METHOD};
use crate::protocol::reply::RpcError;
use crate::sys;
use crossbeam_channel::{Receiver, bounded};
use serde_json::{Value, json};
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

const MAX_QUEUED_LINES: usize = 16;

pub(crate) struct Peer {
    /// How long a reply or a notification waits for room in the queue, before the other side counts
    /// as gone.
    pub(crate) patience: Duration,
    shared: Arc<Shared>,
}

/// A request that awaits its answer. The channel disconnects if the other side goes first.
pub(crate) struct Pending {
    pub(crate) id: u64,
    pub(crate) answer: Receiver<Answer>,
    shared: Arc<Shared>,
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.shared.forget_request(self.id);
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Peer {
    /// The receiver gives the other side's requests and notifications, and disconnects at its end.
    pub(crate) fn start(
        from: impl Read + Send + 'static,
        to: UnixStream,
        trace: Trace,
    ) -> io::Result<(Self, Receiver<Message>)> {
        let (outgoing, queue) = bounded(MAX_QUEUED_LINES);
        let shared = Arc::new(Shared::new(to, outgoing, trace));

        // Made before the threads, so that a failure to start one ends the other.
        let peer = Self {
            patience: DEFAULT_PATIENCE,
            shared: Arc::clone(&shared),
        };

        let for_writer = Arc::clone(&shared);
        sys::thread("peer-writer", move || write_until_end(&for_writer, &queue))?;

        // A message may be large, so only one waits for the owner.
        let (to_owner, incoming) = bounded(1);
        let for_reader = Arc::clone(&shared);
        sys::thread("peer-reader", move || {
            let cause = read_until_end(Box::new(from), &for_reader, &to_owner);
            // `to_owner` outlives this, so an owner who sees it disconnect can ask for the cause.
            for_reader.end(cause);
        })?;

        Ok((peer, incoming))
    }

    /// Why the other side is gone, once it is.
    pub(crate) fn ended(&self) -> Option<String> {
        self.shared.ended()
    }

    /// Closes the other side's input, after what is queued.
    pub(crate) fn finish(&self) {
        self.shared.close_queue();
    }

    /// `deadline` bounds only the wait for room in the queue.
    pub(crate) fn request(&self, method: &str, params: Value, deadline: Instant) -> Pending {
        let (answer_to, answer) = bounded(1);
        let id = self.shared.open_request(answer_to);

        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        if !self.shared.enqueue(request.to_string(), deadline) {
            let error = RpcError::new(BROKEN, "it is not reading its input");
            self.shared.answer_request(id, Err(error));
        }

        Pending {
            id,
            answer,
            shared: Arc::clone(&self.shared),
        }
    }

    pub(crate) fn notify(&self, method: &str, params: Value) {
        let notification = json!({"jsonrpc": "2.0", "method": method, "params": params});
        self.shared
            .send_or_end(notification.to_string(), after(self.patience));
    }

    pub(crate) fn reply(&self, id: Value, answer: Answer) {
        let reply = match answer {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        };
        self.shared
            .settle(&id, Some(reply.to_string()), after(self.patience));
    }

    /// Answers what nobody serves: a request with an error, and a notification with nothing.
    pub(crate) fn decline(&self, message: Message) {
        if let Some(id) = message.id {
            let cause = format!("{:.100} is not served", message.method);
            self.reply(id, Err(RpcError::new(UNKNOWN_METHOD, cause)));
        }
    }
}
