//! One running transport program, and the reading of a body's output from it.

use super::marked::MarkedStream;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::process::{Child, Step, describe_exit};
use crate::stream::Share;
use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

const BUFFER_BYTES: usize = 32 << 10;

/// A running transport program, with a far shell behind it.
pub(super) struct Connection {
    /// The far shell's stdin, whose end tells it to kill. It is the first field, so that a drop
    /// closes it before killing the program.
    pub(super) lifeline: UnixStream,
    pub(super) child: Child,
}

impl Connection {
    /// Ends the far shell's stdin.
    pub(super) fn hang_up(&self) {
        // This fails only if the program has ended, which ends that stdin too.
        let _ = self.lifeline.shutdown(Shutdown::Write);
    }

    /// Hangs up, and waits for the far shell to end well, which confirms its killing.
    pub(super) fn hang_up_and_wait(mut self, call: &Call) -> Result<()> {
        self.hang_up();

        let status = self.child.pump(call, &mut io::sink(), &mut io::sink())?;
        if status != 0 {
            return Err(Error::sandbox(describe_exit(status, "")));
        }
        Ok(())
    }

    /// A descriptor that is readable once the program has ended.
    pub(super) fn end_signal(&self) -> io::Result<OwnedFd> {
        self.child.as_fd().try_clone_to_owned()
    }

    /// Lets the transport's program run on, since a far background job may be writing to it.
    pub(super) fn keep(self) {
        self.child.keep();
    }
}

/// A body that has been sent to the far side.
pub(super) struct Running<'out, 'err> {
    pub(super) connection: Connection,
    /// Held until the login is over.
    pub(super) handshake: Option<Share>,
    pub(super) stdout: MarkedStream<'out>,
    pub(super) stderr: MarkedStream<'err>,
}

/// How a wait for a body ended.
pub(super) enum Ending {
    /// With the body's exit code.
    Finished(i32),
    /// The transport's program ended first, with this status.
    Broke(i32),
    Cancelled,
}

impl Running<'_, '_> {
    /// Passes the body's output on until both streams have ended.
    pub(super) fn read_to_end(&mut self, call: &Call) -> Result<Ending> {
        let mut buffer = [0; BUFFER_BYTES];

        loop {
            match self.connection.child.step(&mut buffer, call) {
                Ok(Step::Stdout(count)) => self.stdout.push(&buffer[..count])?,
                Ok(Step::Stderr(count)) => self.stderr.push(&buffer[..count])?,
                Ok(Step::Exited(status)) => return Ok(Ending::Broke(status)),
                Err(_) if call.is_cancelled() => return Ok(Ending::Cancelled),
                Err(error) => {
                    let cause = format!("the transport does not answer: {error}");
                    return Err(Error::sandbox(cause));
                }
            }

            // The first mark shows that the login is over, so another may begin.
            if self.stdout.has_started() {
                self.handshake = None;
            }

            if let Some(exit_code) = self.stdout.exit_code()
                && self.stderr.has_ended()
            {
                return Ok(Ending::Finished(exit_code));
            }
        }
    }
}
