//! A JSON-RPC peer on this process's stdin and stdout.

use crate::protocol::peer::{Message, Peer, Trace};
use crate::sys;
use crossbeam_channel::{Receiver, bounded};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// How long the editor may leave a full queue unread. The agent is held up meanwhile.
const PATIENCE: Duration = Duration::from_secs(10);
const COPY_BUFFER_BYTES: usize = 32 << 10;

pub(super) struct Stdio {
    pub(super) peer: Peer,
    input_has_ended: Arc<AtomicBool>,
    /// Disconnects when nothing more will be written.
    is_writing: Receiver<()>,
}

/// Stdin, with a flag that tells its end from the other ways to lose a peer.
struct Input(Arc<AtomicBool>);

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = io::stdin().read(buffer);

        // A socket is reset if the editor exits with some of our output unread.
        let has_ended = match &read {
            Ok(count) => *count == 0,
            Err(error) => error.kind() == io::ErrorKind::ConnectionReset,
        };
        self.0.fetch_or(has_ended, Ordering::SeqCst);
        read
    }
}

impl Stdio {
    pub(super) fn start(trace: Trace) -> io::Result<(Self, Receiver<Message>)> {
        // A write to stdout can wait for ever, so it is left to a thread that nobody joins.
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let (to_stdout, from_peer) = UnixStream::pair()?;
        let (writes, is_writing) = bounded(0);
        sys::thread("editor-output", move || {
            // After a failure the socket closes, which tells the peer.
            let _ = copy(from_peer, stdout);
            drop(writes);
        })?;

        let input_has_ended = Arc::new(AtomicBool::new(false));
        let (mut peer, incoming) = Peer::start(Input(input_has_ended.clone()), to_stdout, trace)?;
        peer.patience = PATIENCE;

        let stdio = Self {
            peer,
            input_has_ended,
            is_writing,
        };
        Ok((stdio, incoming))
    }

    pub(super) fn input_has_ended(&self) -> bool {
        self.input_has_ended.load(Ordering::SeqCst)
    }

    /// Writes what is queued, if the editor takes it in time.
    pub(super) fn finish(&self, deadline: Instant) {
        self.peer.finish();
        let _ = self.is_writing.recv_deadline(deadline);
    }
}

/// `io::copy` may splice, which keeps a pipe locked against its reader while it waits.
fn copy(mut from: UnixStream, mut to: File) -> io::Result<()> {
    let mut buffer = vec![0; COPY_BUFFER_BYTES];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) => to.write_all(&buffer[..count])?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
