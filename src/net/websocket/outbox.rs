//! Sends frames from a thread of its own. A client that does not keep up is cut off.

use super::frame::{CloseCode, Opcode, encode};
use crate::call::after;
use crate::stream::Timed;
use crate::sys::fd::Event;
use crate::sys::{lock, thread};
use std::collections::VecDeque;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

/// A frame is refused once this much waits already, so that one of any size can pass.
const MAX_WAITING_BYTES: usize = 16 << 20;
const MAX_WAITING_FRAMES: usize = 65_536;
/// How long the client may take to read one frame.
const FRAME_TIME: Duration = Duration::from_secs(60);

/// Clones share the one queue.
#[derive(Clone)]
pub(crate) struct Outbox(Arc<Shared>);

struct Shared {
    socket: UnixStream,
    queue: Mutex<Queue>,
    changed: Condvar,
    /// Once it is set, only what the socket takes at once is still sent.
    closed: Event,
}

#[derive(Default)]
struct Queue {
    frames: VecDeque<Vec<u8>>,
    bytes: usize,
    is_closed: bool,
}

impl Outbox {
    pub(super) fn start(socket: &UnixStream) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            socket: socket.try_clone()?,
            queue: Mutex::default(),
            changed: Condvar::new(),
            closed: Event::new()?,
        });

        let writer = shared.clone();
        thread("websocket", move || writer.write_until_closed())?;
        Ok(Self(shared))
    }

    /// It never waits.
    pub(crate) fn send(&self, text: &str) {
        self.push(Opcode::Text, text.as_bytes());
    }

    /// Ends the connection, which its reader notices too. `reason` must be short.
    pub(crate) fn close(&self, code: CloseCode, reason: &'static str) {
        let code = (code as u16).to_be_bytes();
        self.push(Opcode::Close, &[&code, reason.as_bytes()].concat());
    }

    pub(super) fn push(&self, opcode: Opcode, payload: &[u8]) {
        let frame = encode(opcode, payload);
        let mut queue = lock(&self.0.queue);
        if queue.is_closed {
            return;
        }

        // A client that has missed one message must get no later one.
        let is_full = queue.bytes >= MAX_WAITING_BYTES || queue.frames.len() >= MAX_WAITING_FRAMES;
        if !is_full {
            queue.bytes += frame.len();
            queue.frames.push_back(frame);
        }
        if is_full || opcode == Opcode::Close {
            queue.is_closed = true;
            self.0.closed.set();
        }
        self.0.changed.notify_one();
    }
}

impl Shared {
    fn write_until_closed(&self) {
        while let Some(frame) = self.next_frame() {
            let mut socket = Timed::new(&self.socket, after(FRAME_TIME)).until(&self.closed);
            if socket.write_all(&frame).is_err() {
                break;
            }
        }

        *lock(&self.queue) = Queue {
            is_closed: true,
            ..Queue::default()
        };
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    fn next_frame(&self) -> Option<Vec<u8>> {
        let is_idle = |queue: &mut Queue| queue.frames.is_empty() && !queue.is_closed;
        let waited = self.changed.wait_while(lock(&self.queue), is_idle);
        let mut queue = waited.unwrap_or_else(PoisonError::into_inner);

        let frame = queue.frames.pop_front()?;
        queue.bytes -= frame.len();
        Some(frame)
    }
}
