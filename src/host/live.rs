//! Copies a command's output to a writer of the owner's, as it comes.
//!
//! That writer may block for ever, and the worker that reads the output is the one that must kill
//! the command. So the writer gets a thread of its own, which the worker can stop waiting for.

use crate::call::Call;
use crate::error::describe_panic;
use crate::sys;
use crossbeam_channel::{Receiver, Sender, select};
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(super) type Writer = Box<dyn Write + Send>;

pub(super) struct LiveCopy {
    /// One piece is under way at a time, so a slow writer slows the command and nothing piles up.
    pieces: Sender<Vec<u8>>,
    /// A result for each piece. It disconnects once the writer has been dropped.
    results: Receiver<io::Result<()>>,
}

impl LiveCopy {
    pub(super) fn start(mut writer: Writer) -> io::Result<Self> {
        let (pieces, to_write) = crossbeam_channel::bounded::<Vec<u8>>(1);
        let (report, results) = crossbeam_channel::bounded(1);

        sys::thread("live output", move || {
            for piece in to_write {
                let _ = report.send(write_and_flush(&mut writer, &piece));
            }
            drop(writer);
            drop(report);
        })?;
        Ok(Self { pieces, results })
    }

    /// Returns once the bytes are written. `None` means that the call was cancelled first.
    pub(super) fn write(&self, bytes: &[u8], call: &Call) -> Option<io::Result<()>> {
        self.pieces.try_send(bytes.to_vec()).ok()?;
        select! {
            recv(self.results) -> result => result.ok(),
            recv(call.cancelled()) -> _ => None,
        }
    }

    /// Waits until the writer is dropped, so that its owner finds it closed afterwards.
    pub(super) fn close(self, call: &Call) {
        drop(self.pieces);
        select! {
            recv(self.results) -> _ => {}
            recv(call.cancelled()) -> _ => {}
        }
    }
}

fn write_and_flush(writer: &mut Writer, bytes: &[u8]) -> io::Result<()> {
    let written = catch_unwind(AssertUnwindSafe(|| {
        writer.write_all(bytes)?;
        writer.flush()
    }));
    written.unwrap_or_else(|panic| Err(io::Error::other(describe_panic(&*panic))))
}
