//! One connection: one request in, one reply out.

use super::encode;
use super::full_disk::LostUploads;
use super::known::KnownHashes;
use super::methods::Methods;
use super::receive::{Incoming, LargeRequests};
use super::reply::Reply;
use crate::call::after;
use crate::host::Gate;
use crate::net;
use crate::protocol::{INVALID_REQUEST, Request, RpcError};
use crate::stream::Timed;
use crate::sys::fd::Event;
use serde_json::value::RawValue;
use std::io::{self, BufWriter, Read};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

/// After a refusal, the client's unread input is discarded for this long at most,
const DISCARD_TIME: Duration = Duration::from_secs(1);
/// and up to this many times the request limit.
const DISCARD_REQUESTS: u64 = 4;

/// What all the connections of one socket share.
pub(super) struct Service {
    gate: Gate,
    known: &'static KnownHashes,
    large_requests: LargeRequests,
    lost_uploads: LostUploads,
}

impl Service {
    pub(super) fn new(gate: Gate, known: &'static KnownHashes) -> Self {
        Self {
            large_requests: LargeRequests::new(gate.limits()),
            lost_uploads: LostUploads::default(),
            gate,
            known,
        }
    }

    /// Serves one connection, on its own thread. `stop` is set when the server stops.
    pub(super) fn serve(&self, stream: &UnixStream, stop: &Event) {
        let since = Instant::now();
        if !net::admits(stream) {
            let message = "this socket serves only its owner, outside the sandbox";
            self.refuse(stream, stop, RpcError::new(INVALID_REQUEST, message));
            return;
        }

        let incoming = Incoming {
            gate: &self.gate,
            stream,
            stop,
            since,
        };
        match incoming.read_request(&self.large_requests) {
            Ok(line) => self.answer(stream, line.bytes(), since),
            Err(error) => self.refuse(stream, stop, error),
        }
    }

    fn answer(&self, stream: &UnixStream, line: &[u8], since: Instant) {
        // The client only looked whether we listen.
        if line.is_empty() {
            return;
        }

        let request = match Request::parse(line) {
            Ok(request) => request,
            Err((id, error)) => {
                let _ = self.send(stream, id, Reply::Error(error));
                return;
            }
        };
        // JSON-RPC forbids a reply to a notification, and no method of ours is of use without one.
        let Some(id) = request.id else {
            return;
        };

        let methods = Methods {
            gate: &self.gate,
            known: self.known,
            lost_uploads: &self.lost_uploads,
            since,
            hangup: stream.as_fd(),
            bytes_in: line.len(),
        };
        let reply = methods.answer(&request).unwrap_or_else(Reply::Error);

        // If the client has gone, there is nobody left to tell.
        let _ = self.send(stream, id, reply);
    }

    /// Answers a client whose request has not been read to its end.
    fn refuse(&self, stream: &UnixStream, stop: &Event, error: RpcError) {
        let sent = self.send(stream, RawValue::NULL, Reply::Error(error));
        if sent.is_err() {
            return;
        }

        // Closing with input unread would reset the connection, and the reply might be lost.
        let _ = stream.shutdown(Shutdown::Write);
        let max_bytes = DISCARD_REQUESTS * self.gate.limits().request as u64;
        let unread = Timed::new(stream, after(DISCARD_TIME)).until(stop);
        let _ = io::copy(&mut unread.take(max_bytes), &mut io::sink());
    }

    fn send(&self, stream: &UnixStream, id: &RawValue, reply: Reply) -> io::Result<()> {
        let deadline = after(self.gate.limits().transfer);
        let mut writer = BufWriter::new(Timed::new(stream, deadline));
        let written = encode::write(reply, id, &mut writer);

        // Taken apart, because after a failure its drop would try to write the rest again.
        let (_stream, _unwritten) = writer.into_parts();
        written
    }
}

#[cfg(test)]
mod tests;
