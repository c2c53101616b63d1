//! Lets commands rename the workspace's folders on a stage, where the kernel gives `EXDEV`.
//!
//! The filter refers every rename to us. One that may be of a folder goes to a *mover*: a fork with
//! a command's rights and limits, and with the caller's tag, so that it dies with the caller's job.
//! All others go on untouched. This is no boundary: a caller that changes its paths while it waits
//! gets a rename that it could have asked for.

use super::mover;
use crate::jail::job::JobSettings;
use crate::jail::kill;
use crate::plan::tag::Tag;
use crate::sys::Pid;
use crate::sys::fd::{self, Watch};
use crate::sys::process::{self, Fork, SingleThreaded};
use crate::sys::referral::{Referral, Referrals};
use crate::sys::rename::{PathArgument, Rename};
use crate::sys::signal::SIGCONT;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;

const MAX_MOVERS: usize = 8;
/// Further renames go on to the kernel.
const MAX_WAITING: usize = 1024;
/// With more, every job counts as restricted.
const MAX_RESTRICTED_JOBS: usize = 4096;

#[derive(Default)]
pub(super) struct Renames {
    waiting: VecDeque<(Referral, Rename)>,
    movers: Vec<Mover>,
    /// The jobs in which a process has taken on Landlock rules of its own. A mover would lack them.
    restricted: Vec<Tag>,
    /// Movers lock it, so that no two take one tree apart.
    turn: Option<File>,
}

struct Mover {
    pid: Pid,
    pidfd: OwnedFd,
    referral: Referral,
}

impl Renames {
    /// Answers a rename, or keeps it for a mover.
    pub(super) fn take(&mut self, referrals: &Referrals, referral: Referral, rename: Rename) {
        let caller = referral.caller;
        let needs_mover = self.waiting.len() < MAX_WAITING
            && !self.movers.iter().any(|mover| mover.pid == caller)
            && may_move_a_staged_folder(caller, rename)
            && !self.is_restricted(caller);

        if needs_mover {
            self.waiting.push_back((referral, rename));
        } else {
            referrals.allow(referral);
        }
    }

    /// Notes that the caller restricts itself with Landlock, and lets it.
    pub(super) fn note_restriction(&mut self, referrals: &Referrals, referral: Referral) {
        if !self.is_restricted(referral.caller) {
            self.restricted.extend(Tag::of(referral.caller));
        }
        referrals.allow(referral);
    }

    fn is_restricted(&self, caller: Pid) -> bool {
        self.restricted.len() >= MAX_RESTRICTED_JOBS
            || Tag::of(caller).is_ok_and(|tag| self.restricted.contains(&tag))
    }

    /// Call it whenever children have been reaped, before their pids can be reused.
    pub(super) fn check_on_movers(&mut self, referrals: &Referrals) {
        let has_ended = |mover: &mut Mover| fd::is_ready(Watch::read(&mover.pidfd));
        for mover in self.movers.extract_if(.., has_ended) {
            // This reaches only a caller whose mover was killed before it could answer.
            referrals.report(mover.referral, Err(ErrorKind::Other.into()));
        }

        // One that a command has stopped would keep the others waiting.
        for mover in &self.movers {
            process::kill(mover.pid, SIGCONT);
        }
    }

    /// Forks movers for the renames that wait. In a mover it returns the task, to be run at once.
    pub(super) fn start_movers(
        &mut self,
        single_threaded: SingleThreaded,
        referrals: &Referrals,
        settings: &JobSettings,
    ) -> Option<mover::Task> {
        while self.movers.len() < MAX_MOVERS {
            let (referral, rename) = self.waiting.pop_front()?;
            match self.fork_mover(single_threaded, referral, settings) {
                Ok(None) => {}
                Ok(Some(turn)) => {
                    return Some(mover::Task {
                        referral,
                        rename,
                        turn,
                    });
                }
                Err(_) => referrals.allow(referral),
            }
        }
        None
    }

    /// In the mover, it returns the file to lock.
    fn fork_mover(
        &mut self,
        single_threaded: SingleThreaded,
        referral: Referral,
        settings: &JobSettings,
    ) -> io::Result<Option<File>> {
        let tag = Tag::of(referral.caller)?;
        if self.turn.is_none() {
            self.turn = Some(fd::memory_file(&[])?);
        }

        let Fork::Parent { child } = single_threaded.fork()? else {
            return Ok(self.turn.take());
        };

        // From here, so that no round of killing can find it without its tag.
        let pidfd = tag
            .put_on(child, settings.cookie)
            .and_then(|()| process::pidfd(child))
            .inspect_err(|_| kill::kill_child(child))?;
        self.movers.push(Mover {
            pid: child,
            pidfd,
            referral,
        });
        Ok(None)
    }
}

fn may_move_a_staged_folder(caller: Pid, rename: Rename) -> bool {
    may_be_a_staged_folder(caller, rename.from)
        || (rename.flags.exchanges() && may_be_a_staged_folder(caller, rename.to))
}

/// It asks only the kernel's cache of names, since a folder stays locked while a file is copied.
fn may_be_a_staged_folder(caller: Pid, argument: PathArgument) -> bool {
    let Ok((start, path)) = argument.read(caller) else {
        return false;
    };

    match fd::locate_cached_folder(&start, &path) {
        Ok(folder) => fd::is_on_overlayfs(&folder).unwrap_or(false),
        Err(error) => error.kind() == ErrorKind::WouldBlock,
    }
}
