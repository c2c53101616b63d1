//! Keeps one process started ahead of the call that it will serve.
//!
//! Its stdin is a socket. On that it says [`READY`], reads a call's input to the end, and says
//! [`TAKEN`] before it acts on it.

use crate::call::{Call, Standby, after};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::Job;
use crate::process::{Child, Runner};
use crate::stream::Timed;
use crate::sys::fd::{self, Watch};
use crate::sys::lock;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const READY: u8 = b'r';
const TAKEN: u8 = b't';
/// A process that is ready answers at once. One that a command has stopped never does.
const HANDOVER_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct StandbySlot(Mutex<Option<Waiting>>);

struct Waiting {
    child: Child,
    stdin: UnixStream,
    key: String,
}

impl StandbySlot {
    /// Hands the call to the waiting process. `None` means that nothing has run, and that the call
    /// must start cold.
    pub(super) fn hand_over(&self, standby: &Standby, call: &Call) -> Result<Option<Child>> {
        let Some(Waiting { child, stdin, .. }) = self.take_ready(&standby.key) else {
            return Ok(None);
        };

        let mut said = Vec::new();
        let sent = send_input(&stdin, &standby.input, call, &mut said);
        if sent.is_ok() && said == [READY, TAKEN] {
            return Ok(Some(child));
        }

        // Once it is dead, what it has not said it has not done.
        drop(child);
        let last_words = Timed::new(&stdin, after(HANDOVER_TIME));
        let _ = last_words.take(2).read_to_end(&mut said);
        if said == [READY, TAKEN] {
            let cause = "the helper stalled, and the call may or may not have run";
            return Err(Error::new(ErrorKind::Denied, cause));
        }
        Ok(None)
    }

    /// A process that is still loading stays for a later call. One with another key is killed.
    fn take_ready(&self, key: &str) -> Option<Waiting> {
        let taken = lock(&self.0).take_if(|waiting| {
            let has_spoken = fd::is_ready(Watch::read(&waiting.stdin));
            waiting.key != key || has_spoken
        });
        taken.filter(|waiting| waiting.key == key)
    }

    /// Starts `job` to wait for the next call with this key, unless a process is waiting already.
    pub(super) fn prepare(&self, runner: &Arc<Runner>, key: &str, job: &Job) {
        let mut slot = lock(&self.0);
        if let Some(waiting) = &*slot {
            let has_exited = fd::is_ready(Watch::read(&waiting.child));
            if !has_exited {
                return;
            }
        }

        // If it cannot be started, the next call starts cold and says why.
        *slot = runner.attach(job).ok().map(|(child, stdin)| Waiting {
            child,
            stdin,
            key: key.into(),
        });
    }

    pub(super) fn discard(&self) {
        // Killing waits, so it happens outside the lock.
        let waiting = lock(&self.0).take();
        drop(waiting);
    }
}

/// Sends the input, and adds what the process answers to `said`.
fn send_input(stdin: &UnixStream, input: &[u8], call: &Call, said: &mut Vec<u8>) -> io::Result<()> {
    let deadline = after(HANDOVER_TIME).min(call.deadline());
    let mut stream = Timed::new(stdin, deadline);

    stream.write_all(input)?;
    stdin.shutdown(Shutdown::Write)?;
    stream.take(2).read_to_end(said)?;
    Ok(())
}
