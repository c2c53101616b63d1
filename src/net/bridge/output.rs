//! What a running `curl` prints, as a stream.

use crate::call::Call;
use crate::process::{Child, Step, describe_exit};
use crate::stream::Capture;
use std::io::{self, Read, Write};
use std::mem;

const MAX_STDERR_BYTES: usize = 1024;
const WITHHELD: &str = "its message may hold a login, and is withheld; check the proxy variables";

/// Reading gives curl's stdout. Its failure is an error that quotes its stderr. Dropping this
/// kills it.
pub(super) struct CurlOutput {
    child: Child,
    call: Call,
    stderr: Capture,
}

impl CurlOutput {
    pub(super) fn new(child: Child, call: Call) -> Self {
        Self {
            child,
            call,
            stderr: Capture::new(MAX_STDERR_BYTES),
        }
    }

    fn failure(&mut self, status: i32) -> io::Error {
        let stderr = mem::replace(&mut self.stderr, Capture::new(0)).into_text();

        // The agent gets this, and curl quotes a proxy's URL that it cannot use.
        let stderr = if stderr.contains('@') {
            WITHHELD
        } else {
            &stderr
        };
        io::Error::other(format!("curl: {}", describe_exit(status, stderr)))
    }
}

impl Read for CurlOutput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let step = self.child.step(buffer, &self.call);
            match step.map_err(io::Error::other)? {
                Step::Stdout(count) => return Ok(count),
                Step::Stderr(count) => self.stderr.write_all(&buffer[..count])?,
                Step::Exited(0) => return Ok(0),
                Step::Exited(status) => return Err(self.failure(status)),
            }
        }
    }
}
