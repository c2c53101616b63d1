//! A peer as its owner uses it: requests, notifications and replies.

use super::message::{Answer, Message};
use super::reader::read_until_end;
use super::shared::{Shared, Trace};
use super::writer::{Outgoing, write_until_end};
use crate::call::after;
use crate::protocol::codes::{BROKEN, UNKNOWN_METHOD};
use crate::protocol::reply::RpcError;
use crate::sys;
use crossbeam_channel::{Receiver, SendTimeoutError, Sender, bounded};
use serde_json::{Value, json};
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

const MAX_QUEUED_LINES: usize = 16;
const DEFAULT_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Peer {
    outgoing: Sender<Outgoing>,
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

impl Peer {
    /// The receiver gives the other side's requests and notifications, and disconnects at its end.
    pub(crate) fn start(
        from: impl Read + Send + 'static,
        to: UnixStream,
        trace: Trace,
    ) -> io::Result<(Self, Receiver<Message>)> {
        let shared = Arc::new(Shared::new(to, trace));

        let (outgoing, queue) = bounded(MAX_QUEUED_LINES);
        let for_writer = Arc::clone(&shared);
        sys::thread("peer-writer", move || write_until_end(&for_writer, &queue))?;

        // A message may be large, so only one waits for the owner.
        let (to_owner, incoming) = bounded(1);
        let for_reader = Arc::clone(&shared);
        sys::thread("peer-reader", move || {
            let cause = read_until_end(from, &for_reader, &to_owner);
            // `to_owner` outlives this, so an owner who sees it disconnect can ask for the cause.
            for_reader.end(cause);
        })?;

        let peer = Self {
            outgoing,
            patience: DEFAULT_PATIENCE,
            shared,
        };
        Ok((peer, incoming))
    }

    /// Why the other side is gone, once it is.
    pub(crate) fn ended(&self) -> Option<String> {
        self.shared.ended()
    }

    /// Closes the other side's input, after what is queued.
    pub(crate) fn finish(&self) {
        let _ = self.outgoing.try_send(Outgoing::Finish);
    }

    /// `deadline` bounds only the wait for room in the queue.
    pub(crate) fn request(&self, method: &str, params: Value, deadline: Instant) -> Pending {
        let (answer_to, answer) = bounded(1);
        let id = self.shared.open_request(answer_to);

        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        if self.enqueue(&request, deadline).is_err() {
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
        self.send_or_end(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub(crate) fn reply(&self, id: Value, answer: Answer) {
        let reply = match answer {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        };
        self.send_or_end(&reply);
    }

    /// Answers what nobody serves: a request with an error, and a notification with nothing.
    pub(crate) fn decline(&self, message: Message) {
        if let Some(id) = message.id {
            let cause = format!("{:.100} is not served", message.method);
            self.reply(id, Err(RpcError::new(UNKNOWN_METHOD, cause)));
        }
    }

    /// Nobody would hear that a reply or a notification was lost, so that ends the peer.
    fn send_or_end(&self, message: &Value) {
        if self.ended().is_some() {
            return;
        }
        if self.enqueue(message, after(self.patience)).is_err() {
            self.shared.end_as_stalled();
        }
    }

    fn enqueue(
        &self,
        message: &Value,
        deadline: Instant,
    ) -> Result<(), SendTimeoutError<Outgoing>> {
        let line = format!("{message}\n");
        self.outgoing.send_deadline(Outgoing::Line(line), deadline)
    }
}
