//! A long-lived program that is spoken to on its stdio.

use super::{Child, Runner, Step};
use crate::call::Call;
use crate::error::Result;
use crate::plan::Job;
use crate::stream::Capture;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

/// Reading gives its stdout and drains its stderr. Its exit is an error that quotes the latter.
/// Dropping it kills its tree.
pub(crate) struct Service {
    child: Child,
    life: Arc<Call>,
    stderr: Capture,
}

impl Service {
    /// Returns the service, its stdin, and a call whose cancellation ends the reading.
    pub(crate) fn start(runner: &Arc<Runner>, job: &Job) -> Result<(Self, UnixStream, Arc<Call>)> {
        let (child, stdin) = runner.attach(job)?;
        let life = Arc::new(Call::within(Duration::MAX));
        Ok((
            Self {
                child,
                life: life.clone(),
                stderr: Capture::new(2048),
            },
            stdin,
            life,
        ))
    }
}

impl Read for Service {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self
                .child
                .step(buffer, &self.life)
                .map_err(io::Error::other)?
            {
                Step::Stdout(count) => return Ok(count),
                Step::Stderr(count) => self.stderr.write_all(&buffer[..count])?,
                Step::Exited(status) => {
                    let stderr = std::mem::replace(&mut self.stderr, Capture::new(0)).into_text();
                    return Err(io::Error::other(super::describe_exit(status, &stderr)));
                }
            }
        }
    }
}
