//! Finding and killing process trees.
//!
//! Every job gets a unique hard `RLIMIT_LOCKS` as its tag. Linux has not enforced that limit since
//! 2.4; it survives fork, exec, `setsid` and `env -i`; and the seccomp filter refuses to change it.
//! Orphans come to the supervisor, so a tree is empty exactly when none of its children has the tag.
//! Only unreaped children and their groups are signalled, so no pid can have been reused.

use crate::sys::fd::{self, Watch};
use crate::sys::process::{self, Change, Pid};
use crate::sys::signal::{SIGKILL, Signals};
use std::time::{Duration, Instant};

/// This process's children, living or not yet reaped.
pub(super) fn children() -> Vec<Pid> {
    if let Ok(list) = std::fs::read_to_string("/proc/thread-self/children") {
        return list
            .split_whitespace()
            .filter_map(|pid| pid.parse().ok())
            .collect();
    }
    // A kernel without CONFIG_PROC_CHILDREN.
    let me = std::process::id().to_string();
    let is_child = |pid: &Pid| {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
        String::from_utf8_lossy(&stat)
            .rsplit(')')
            .next()
            .and_then(|rest| rest.split_whitespace().nth(1))
            == Some(&me)
    };
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(is_child)
        .collect()
}

pub(super) fn kill(child: Pid) {
    process::kill_group(child, SIGKILL);
    process::kill(child, SIGKILL);
}

/// Kills and reaps every descendant. Gives up after a minute on what the kernel will not let die.
pub(super) fn kill_all(child_signals: &Signals) {
    let give_up = Instant::now() + Duration::from_secs(60);
    while Instant::now() < give_up {
        match process::reap_any() {
            Change::NoChildren => return,
            Change::Ended(..) | Change::Stopped => {}
            Change::Nothing => {
                children().into_iter().for_each(kill);
                let _ = fd::poll(
                    &mut [Watch::read(child_signals)],
                    Some(Instant::now() + Duration::from_millis(50)),
                );
                child_signals.take();
            }
        }
    }
}
