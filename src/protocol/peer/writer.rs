//! The thread that writes to the other side.

use super::shared::Shared;
use crate::call::after;
use crate::stream::Timed;
use crossbeam_channel::Receiver;
use std::io::{ErrorKind, Write};
use std::net::Shutdown;
use std::time::Duration;

/// How long the other side may leave a message unread before it counts as gone.
const STALL_TIME: Duration = Duration::from_secs(60);

pub(super) enum Outgoing {
    /// A message, with its newline.
    Line(String),
    /// Nothing follows.
    Finish,
}

/// Writes what is queued, and at the end closes the other side's input.
pub(super) fn write_until_end(shared: &Shared, queue: &Receiver<Outgoing>) {
    while let Ok(Outgoing::Line(line)) = queue.recv() {
        shared.trace('>', line.as_bytes());
        let written = Timed::new(&shared.socket, after(STALL_TIME)).write_all(line.as_bytes());

        // After any other error it has closed its input, and the reader will learn why.
        if written.is_err_and(|error| error.kind() == ErrorKind::TimedOut) {
            shared.end_as_stalled();
            break;
        }
    }

    let _ = shared.socket.shutdown(Shutdown::Write);
}
