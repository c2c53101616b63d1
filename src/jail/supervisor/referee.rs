//! Deciding whose priority, affinity and limits a command may set.
//!
//! The kernel lets it set those of any process of its user. Later commands would inherit what it
//! did to the supervisor, to the child that waits for the next job or to a fork server. Under
//! Landlock alone the host is within reach too. A filter cannot tell whose a pid is, so it refers
//! the call to us.

use super::jobs::Jobs;
use crate::jail::proc_stat::ProcStat;
use crate::plan::tag::Tag;
use crate::sys::Pid;
use crate::sys::referral::{Change, Referral, Referrals, Setting};
use std::path::Path;
use std::{fs, process};

/// A process that lies deeper below the supervisor counts as a stranger.
const MAX_GENERATIONS: usize = 256;

/// The child that was forked last, which may still wait for its job.
#[derive(Clone, Copy)]
pub(super) struct NewestChild {
    pub(super) pid: Pid,
    pub(super) tag: Tag,
}

pub(super) fn answer(
    referrals: &Referrals,
    referral: Referral,
    change: Change,
    newest: Option<NewestChild>,
    jobs: &Jobs,
) {
    if is_allowed(referral.caller, change, newest, jobs) {
        referrals.allow(referral);
    } else if Path::new(&format!("/proc/{}", change.target)).exists() {
        referrals.refuse(referral);
    } else {
        referrals.report_no_such_process(referral);
    }
}

fn is_allowed(caller: Pid, change: Change, newest: Option<NewestChild>, jobs: &Jobs) -> bool {
    if change.target == caller {
        return true;
    }

    match change.setting {
        // A limit can kill. Another process might end after this check and leave its pid to a
        // stranger, but the caller's own cannot.
        Setting::Limit => process_of(caller) == Some(change.target),
        Setting::Scheduling => {
            is_below_us(change.target)
                && !aims_at_next_job(caller, change, newest)
                && !jobs.belongs_to_a_server(change.target)
        }
    }
}

fn process_of(thread: Pid) -> Option<Pid> {
    // The thread's name is in there, with its line breaks escaped. It need not be UTF-8.
    let status = fs::read(format!("/proc/{thread}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);

    let number = status.lines().find_map(|line| line.strip_prefix("Tgid:"))?;
    number.trim().parse().ok()
}

/// Every job has a session of its own, so the group of such a process holds no stranger either.
fn is_below_us(target: Pid) -> bool {
    let supervisor = process::id() as Pid;

    let mut current = target;
    for _ in 0..MAX_GENERATIONS {
        let Some(parent) = ProcStat::read(current).ok().and_then(|stat| stat.parent()) else {
            return false;
        };
        if parent == supervisor {
            return true;
        }
        current = parent;
    }
    false
}

fn aims_at_next_job(caller: Pid, change: Change, newest: Option<NewestChild>) -> bool {
    let Some(newest) = newest else {
        return false;
    };

    // The newest child may have its job before we hear of that. A caller with its tag proves it.
    change.target == newest.pid && Tag::of(caller).ok() != Some(newest.tag)
}
