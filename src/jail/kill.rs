//! Finding and killing this process's children.
//!
//! The warden and the supervisor adopt orphans. So killing the children, again and again, reaches
//! every descendant: each death makes the next generation ours. Only unreaped children and their
//! groups are signalled, so no pid can have been reused.

use super::proc_stat::ProcStat;
use crate::sys::Pid;
use crate::sys::fd::{self, Watch};
use crate::sys::process::{self, Change, Consumed};
use crate::sys::signal::{SIGKILL, Signals};
use std::fs;
use std::time::{Duration, Instant};

/// A process that is stuck in the kernel may never die.
const GIVE_UP_AFTER: Duration = Duration::from_secs(60);
/// Adopting an orphan brings no signal, so the children are listed again this often.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(50);

/// This process's children, living or not yet reaped.
pub(super) fn children() -> Vec<Pid> {
    let Ok(list) = fs::read_to_string("/proc/thread-self/children") else {
        return children_by_scanning();
    };
    let pids = list.split_whitespace();
    pids.filter_map(|pid| pid.parse().ok()).collect()
}

/// For a kernel without `CONFIG_PROC_CHILDREN`.
fn children_by_scanning() -> Vec<Pid> {
    let Ok(entries) = fs::read_dir("/proc") else {
        return Vec::new();
    };

    let own_pid = std::process::id() as Pid;
    let mut children = Vec::new();
    for entry in entries.flatten() {
        let Ok(pid) = entry.file_name().to_string_lossy().parse() else {
            continue;
        };
        if ProcStat::read(pid).is_ok_and(|stat| stat.parent() == Some(own_pid)) {
            children.push(pid);
        }
    }
    children
}

/// Kills an unreaped child, and the group that it leads.
pub(super) fn kill_child(child: Pid) {
    process::kill_group(child, SIGKILL);
    process::kill(child, SIGKILL);
}

/// Kills and reaps every descendant. Gives up after a minute on what the kernel will not let die.
///
/// `count` is told what each child has used.
pub(super) fn kill_all(child_signals: &Signals, mut count: impl FnMut(Consumed)) {
    let deadline = Instant::now() + GIVE_UP_AFTER;
    while Instant::now() < deadline {
        match process::reap_any() {
            Change::NoChildren => return,
            Change::Ended(_, _, consumed) => count(consumed),
            Change::Stopped => {}
            Change::Nothing => {
                for child in children() {
                    kill_child(child);
                }
                wait_for_a_death(child_signals);
            }
        }
    }
}

fn wait_for_a_death(child_signals: &Signals) {
    let deadline = Instant::now() + LOOK_AGAIN_AFTER;
    // If this fails, the next round only comes sooner.
    let _ = fd::poll(&mut [Watch::read(child_signals)], Some(deadline));
    child_signals.take();
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    #[test]
    fn both_ways_of_listing_find_a_child_until_it_is_reaped() {
        let mut child = Command::new("true").spawn().unwrap();
        let pid = child.id() as Pid;
        assert!(children().contains(&pid));
        assert!(children_by_scanning().contains(&pid));
        assert!(!children_by_scanning().contains(&(std::process::id() as Pid)));

        child.wait().unwrap();
        assert!(!children().contains(&pid));
        assert!(!children_by_scanning().contains(&pid));
    }
}
