//! Keeps what Vibe prints, in bounded memory.

use crate::stream::Capture;
use crate::sys::fd::{self, Watch};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::time::Instant;

const BUFFER_BYTES: usize = 32 << 10;
/// Enough to empty a pipe of 1 MiB, which is the largest that Linux gives by default.
const MAX_LAST_READS: usize = 32;

pub(super) struct KeptOutput {
    /// `None` once it has ended.
    pipe: Option<PipeReader>,
    kept: Capture,
}

impl KeptOutput {
    /// Returns the pipe's end to write to, too.
    pub(super) fn new(max_bytes: usize) -> io::Result<(Self, PipeWriter)> {
        let (pipe, writer) = io::pipe()?;
        let output = Self {
            pipe: Some(pipe),
            kept: Capture::new(max_bytes),
        };
        Ok((output, writer))
    }

    pub(super) fn watch(&self) -> Watch {
        Watch::read_if(self.pipe.as_ref())
    }

    /// Call it only when the [watch](Self::watch) is ready, so that it does not wait.
    pub(super) fn read_some(&mut self) -> io::Result<()> {
        let Some(pipe) = &mut self.pipe else {
            return Ok(());
        };

        let mut buffer = [0; BUFFER_BYTES];
        match pipe.read(&mut buffer)? {
            0 => self.pipe = None,
            count => self.kept.write_all(&buffer[..count])?,
        }
        Ok(())
    }

    /// Adds what lies in the pipe now. It does not wait for the pipe's end.
    pub(super) fn into_text(mut self) -> String {
        for _ in 0..MAX_LAST_READS {
            let has_more = fd::poll(&mut [self.watch()], Some(Instant::now())).unwrap_or(false);
            if !has_more || self.read_some().is_err() {
                break;
            }
        }
        self.kept.into_text()
    }
}
