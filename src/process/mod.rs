//! The one process runner: start, capture, kill and reap a process tree.
//!
//! ```text
//! host                the embedding process: never forked, never altered
//!  └ warden           a second copy of its program, diverted before `main`; outside the sandbox
//!     └ supervisor    inside the sandbox; one thread, one poll loop; parent of every orphan
//!        └ job        forked ahead of its call, in its own session, with the call's tag
//! ```
//!
//! If any of the first three dies, the others kill everything below them.

mod capture;
mod child;
mod confine;
mod job;
mod plan;
mod program;
mod runner;
#[cfg(any(feature = "mcp", feature = "codex", feature = "acp"))]
mod service;
mod shell;
mod supervisor;
mod tree;
mod warden;

pub(crate) use capture::{Capture, reserve_mapped};
pub(crate) use child::{Child, Step};
pub(crate) use job::Job;
pub(crate) use plan::{Guard, Mount, Placeholder, Plan, View};
pub use program::Program;
pub(crate) use program::{find_on_path, secret};
pub(crate) use runner::Runner;
#[cfg(any(feature = "mcp", feature = "codex", feature = "acp"))]
pub(crate) use service::Service;
pub(crate) use shell::{quote, shell_argv};
pub(crate) use tree::is_confined;

use std::time::{Duration, Instant};

/// How long the warden and the supervisor may take to answer before they count as broken.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

fn soon() -> Instant {
    Instant::now() + PATIENCE
}

/// A job's status as a shell reports it: 128 + N for signal N.
pub(crate) fn exit_code(status: i32) -> i32 {
    if status < 0 { 128 - status } else { status }
}

/// How a program ended, with its last words.
pub(crate) fn describe_exit(status: i32, stderr: &str) -> String {
    let how = if status < 0 {
        format!("it was killed by signal {}", -status)
    } else {
        format!("it exited with {status}")
    };
    let stderr = stderr.trim();
    match (stderr.len().saturating_sub(2000)..stderr.len()).find_map(|from| stderr.get(from..)) {
        Some(last_words) => format!("{how}: {last_words}"),
        None => how,
    }
}

// The first byte of each message between the processes.
const YES: u8 = b'+';
const NO: u8 = b'-';
/// No, because of the machine.
const LACKING: u8 = b'!';
/// To the supervisor: fork a child. To that child: run this job, on this stdout, stderr and perhaps stdin.
const START: u8 = b's';
/// Host to supervisor: kill what finished calls left behind.
const SWEEP: u8 = b'w';
/// On a call's channel, with the pipes to drain: let the tree live. Without it, the end kills it.
const KEEP: u8 = b'k';
/// On a call's channel, with a signal for the job.
const SIGNAL: u8 = b'g';
