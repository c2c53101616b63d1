//! A long-lived program that is spoken to on its stdio.

use super::child::{Child, Step};
use super::runner::Runner;
use super::status::describe_exit;
use crate::call::Call;
use crate::error::Result;
use crate::plan::Job;
use crate::stream::Capture;
use std::io::{self, Read, Write};
use std::mem;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

const KEPT_STDERR_BYTES: usize = 2048;
/// How long a service that has closed its stdout gets to exit, which says more of the cause.
const EXIT_TIME: Duration = Duration::from_secs(1);

/// Reading gives its stdout and drains its stderr. Its exit is an error that quotes the latter.
/// Dropping it kills its tree.
pub(crate) struct Service {
    child: Child,
    /// Has no deadline. Cancelling it ends a read that is waiting.
    lifetime: Arc<Call>,
    stderr: Capture,
}

impl Service {
    /// Returns the service, its stdin, and a call whose cancellation ends the reading.
    pub(crate) fn start(runner: &Arc<Runner>, job: &Job) -> Result<(Self, UnixStream, Arc<Call>)> {
        let (child, stdin) = runner.attach(job)?;
        let lifetime = Arc::new(Call::within(Duration::MAX));

        let service = Self {
            child,
            lifetime: lifetime.clone(),
            stderr: Capture::new(KEPT_STDERR_BYTES),
        };
        Ok((service, stdin, lifetime))
    }

    /// It can say no more, so the reading ends whether it exits or not.
    fn read_after_stdout(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let call = Call::within(EXIT_TIME);
        loop {
            match self.child.step(buffer, &call) {
                Ok(Step::Stderr(count)) => self.stderr.write_all(&buffer[..count])?,
                Ok(Step::Exited(status)) => return Err(self.exit_error(status)),
                Ok(Step::Stdout(_)) | Err(_) => return Ok(0),
            }
        }
    }

    fn exit_error(&mut self, status: i32) -> io::Error {
        let stderr = mem::replace(&mut self.stderr, Capture::new(0));
        io::Error::other(describe_exit(status, &stderr.into_text()))
    }
}

impl Read for Service {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.child.has_closed_stdout() {
            let step = self.child.try_step(buffer, &self.lifetime);
            match step.map_err(io::Error::other)? {
                Some(Step::Stdout(count)) => return Ok(count),
                Some(Step::Stderr(count)) => self.stderr.write_all(&buffer[..count])?,
                Some(Step::Exited(status)) => return Err(self.exit_error(status)),
                None => {}
            }
        }
        self.read_after_stdout(buffer)
    }
}
