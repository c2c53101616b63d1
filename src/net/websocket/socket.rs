//! One connection: its clocks, and the frames that need no one else's answer.

use super::frame::{CloseCode, Opcode};
use super::handshake;
use super::outbox::Outbox;
use super::reader::{End, Reader, Received};
use crate::call::after;
use crate::stream::Timed;
use crate::sys::fd::Event;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

const HANDSHAKE_TIME: Duration = Duration::from_secs(5);
/// From a frame's first byte to its last. Between frames a client may be silent.
const FRAME_TIME: Duration = Duration::from_secs(60);
/// A prompt may hold images.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// Dropping it closes the connection.
pub(crate) struct WebSocket<'a> {
    input: BufReader<Timed<'a, UnixStream>>,
    reader: Reader,
    pub(crate) outbox: Outbox,
}

impl<'a> WebSocket<'a> {
    /// Makes the handshake. Reading ends once `stop` is set.
    pub(crate) fn accept(socket: &'a UnixStream, stop: &'a Event) -> io::Result<Self> {
        let timed = Timed::new(socket, after(HANDSHAKE_TIME)).cut_off_by(stop);
        let mut input = BufReader::new(timed);

        match handshake::accept(&mut input) {
            Ok(response) => input.get_mut().write_all(response.as_bytes())?,
            Err(refusal) => {
                input.get_mut().write_all(refusal.response().as_bytes())?;
                return Err(ErrorKind::InvalidData.into());
            }
        }

        Ok(Self {
            input,
            reader: Reader::new(MAX_MESSAGE_BYTES),
            outbox: Outbox::start(socket)?,
        })
    }

    /// The next message. There is none once the connection has ended.
    pub(crate) fn receive(&mut self) -> Option<String> {
        loop {
            self.input.get_mut().deadline = after(Duration::MAX);
            self.input.fill_buf().ok()?;
            self.input.get_mut().deadline = after(FRAME_TIME);

            match self.reader.read_frame(&mut self.input) {
                Ok(Received::Text(text)) => return Some(text),
                Ok(Received::Ping(payload)) => self.outbox.push(Opcode::Pong, &payload),
                Ok(Received::Nothing) => {}
                Err(End::Lost) => return None,
                Err(End::Close(code, reason)) => {
                    self.outbox.close(code, reason);
                    return None;
                }
            }
        }
    }
}

impl Drop for WebSocket<'_> {
    fn drop(&mut self) {
        self.outbox.close(CloseCode::GoingAway, "");
    }
}
