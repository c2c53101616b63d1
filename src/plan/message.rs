//! The messages between the host, the warden, the supervisor and jobs.

use std::time::{Duration, Instant};

/// How long the warden and the supervisor may take to answer before they count as broken.
pub(crate) const REPLY_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) fn soon() -> Instant {
    Instant::now() + REPLY_TIMEOUT
}

// The first byte of each message between the processes.
pub(crate) const YES: u8 = b'+';
pub(crate) const NO: u8 = b'-';
/// No, because of the machine.
pub(crate) const LACKING: u8 = b'!';
/// To the supervisor: fork a child. To that child: run this job, on this stdout, stderr and perhaps stdin.
pub(crate) const START: u8 = b's';
/// Host to supervisor: kill what finished calls left behind.
pub(crate) const SWEEP: u8 = b'w';
/// On a call's channel, with the pipes to drain: let the tree live. Without it, the end kills it.
pub(crate) const KEEP: u8 = b'k';
/// On a call's channel, with a signal for the job.
pub(crate) const SIGNAL: u8 = b'g';
