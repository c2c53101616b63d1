//! Finding a test's own processes in `/proc`, and signalling them.

use super::text::stdout_of;
use std::fs;
use std::process::{self, Command};
use std::sync::atomic::{AtomicU32, Ordering};

/// A number of seconds for `sleep` that marks the process as this test's.
pub fn mark() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    let serial = NEXT.fetch_add(1, Ordering::Relaxed);
    format!("600.{:07}{serial:04}", process::id())
}

/// How many `sleep MARK` are alive.
pub fn sleeping(mark: &str) -> usize {
    let wanted = format!("sleep\0{mark}\0").into_bytes();

    let mut count = 0;
    for pid in all_pids() {
        // A process may end between the listing and this read.
        let command_line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        if command_line == wanted {
            count += 1;
        }
    }
    count
}

pub fn children(parent: u32) -> Vec<u32> {
    let mut children = all_pids();
    children.retain(|&pid| Stat::of(pid).is_some_and(|stat| stat.parent == parent));
    children
}

#[track_caller]
pub fn only_child(parent: u32) -> u32 {
    let children = children(parent);
    assert_eq!(children.len(), 1, "the children of {parent}: {children:?}");
    children[0]
}

pub fn is_alive(pid: u32) -> bool {
    Stat::of(pid).is_some_and(|stat| !stat.is_zombie)
}

/// Sends a signal, named as in `"TERM"`, to a process that the test started.
#[track_caller]
pub fn kill(pid: u32, signal: &str) {
    let line = format!("kill -{signal} {pid}");
    stdout_of(Command::new("sh").args(["-c", &line]));
}

fn all_pids() -> Vec<u32> {
    let mut pids = Vec::new();
    for entry in fs::read_dir("/proc").unwrap().flatten() {
        if let Ok(pid) = entry.file_name().to_string_lossy().parse() {
            pids.push(pid);
        }
    }
    pids
}

/// What the tests need of `/proc/PID/stat`.
struct Stat {
    is_zombie: bool,
    parent: u32,
}

impl Stat {
    /// `None` if the process is gone.
    fn of(pid: u32) -> Option<Self> {
        let line = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;

        // The name comes first, in brackets, and may itself hold spaces and brackets.
        let (_, after_name) = line.rsplit_once(')')?;
        let mut fields = after_name.split_whitespace();
        let state = fields.next()?;
        let parent = fields.next()?.parse().ok()?;

        Some(Self {
            is_zombie: state == "Z",
            parent,
        })
    }
}
