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
/// How long the reader gets to learn why the other side has closed its input.
const EXPLAIN_TIME: Duration = Duration::from_secs(1);

/// Writes the lines that are queued, and at the end closes the other side's input.
pub(super) fn write_until_end(shared: &Shared, queue: &Receiver<String>) {
    for line in queue {
        shared.trace('>', line.as_bytes());

        match Timed::new(&shared.socket, after(STALL_TIME)).write_all(line.as_bytes()) {
            Ok(()) => continue,
            Err(error) if error.kind() == ErrorKind::TimedOut => shared.end_as_stalled(),
            Err(_) => {
                // It has probably exited, and its last words are the better cause.
                shared.wait_for_end(EXPLAIN_TIME);
                shared.end("it closed its input".into());
            }
        }
        break;
    }

    let _ = shared.socket.shutdown(Shutdown::Write);
}
