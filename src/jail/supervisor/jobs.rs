//! The jobs that the host still follows: reporting their exits, and killing their trees.
//!
//! Orphans come to the supervisor, and every process of a tree has its job's tag. So a tree is
//! empty exactly when none of the supervisor's children, living or not yet reaped, has that tag.

use super::drains::Drains;
use crate::jail::kill;
use crate::plan::message::{AboutJob, JobExit, Message};
use crate::plan::tag::Tag;
use crate::sys::Pid;
use crate::sys::fd::Watch;
use crate::sys::process::{self, Change, Exit};
use crate::sys::signal::{SIGCONT, Signals};
use crate::sys::socket::Channel;
use std::io;

/// A bound on one round of reaping, so that a stream of orphans cannot hold up a kill.
const MAX_REAPS_IN_A_ROUND: usize = 4096;

#[derive(Default)]
pub(super) struct Jobs {
    followed: Vec<FollowedJob>,
    /// Whether to kill the processes that belong to no followed job.
    leftovers_condemned: bool,
}

struct FollowedJob {
    channel: Channel,
    tag: Tag,
    /// Forgotten when it is reaped, because its pid may then be reused.
    first_process: Option<Pid>,
    /// Whether its tree is to be killed.
    condemned: bool,
}

impl FollowedJob {
    fn watch(&self) -> Watch {
        // A channel that has ended is always ready, and would keep the loop spinning.
        if self.condemned {
            return Watch::closed(None);
        }
        Watch::read(&self.channel)
    }

    fn owns(&self, child: Pid, childs_tag: Option<Tag>) -> bool {
        // The first process may not have set its tag yet.
        self.first_process == Some(child) || childs_tag == Some(self.tag)
    }

    fn signal(&self, signal: i32) {
        if let Some(pid) = self.first_process {
            process::kill(pid, signal);
        }
    }
}

impl Jobs {
    pub(super) fn add(&mut self, first_process: Pid, tag: Tag, channel: Channel) {
        self.followed.push(FollowedJob {
            channel,
            tag,
            first_process: Some(first_process),
            condemned: false,
        });
    }

    /// Lets a job's first process go on, in case it was stopped.
    pub(super) fn resume(&self, tag: Tag) {
        if let Some(job) = self.followed.iter().find(|job| job.tag == tag) {
            job.signal(SIGCONT);
        }
    }

    pub(super) fn watches(&self) -> impl Iterator<Item = Watch> {
        self.followed.iter().map(FollowedJob::watch)
    }

    /// Takes one message from each channel that is ready. `polled` came from [`Self::watches`].
    pub(super) fn take_messages(
        &mut self,
        polled: &[Watch],
        drains: &mut Drains,
    ) -> io::Result<()> {
        // Backwards, so that removing a job moves only those that were seen to already.
        for (index, watch) in polled.iter().enumerate().rev() {
            if watch.ready() {
                self.take_message(index, drains)?;
            }
        }
        Ok(())
    }

    fn take_message(&mut self, index: usize, drains: &mut Drains) -> io::Result<()> {
        let job = &mut self.followed[index];
        let Ok(Some(packet)) = job.channel.receive() else {
            // The host has let go of the job without asking to keep it.
            job.condemned = true;
            return Ok(());
        };

        match AboutJob::decode(&packet.bytes)? {
            AboutJob::Signal(signal) => job.signal(signal.into()),
            AboutJob::Keep => {
                self.followed.swap_remove(index);
                drains.add(packet.fds);
            }
        }
        Ok(())
    }

    /// Reaps children, and tells the host of each job's exit.
    pub(super) fn reap(&mut self, child_signals: &Signals) {
        // The signal stays pending until all are reaped, so that the loop comes back for the rest.
        let reaped_all = self.reap_one_round();
        if !reaped_all {
            return;
        }

        // A child that died just before the signal is taken brings no signal of its own.
        child_signals.take();
        self.reap_one_round();
    }

    /// Returns whether it got to the end.
    fn reap_one_round(&mut self) -> bool {
        for _ in 0..MAX_REAPS_IN_A_ROUND {
            match process::reap_any() {
                Change::Ended(pid, exit) => self.report_exit(pid, exit),
                Change::Stopped => {}
                Change::Nothing | Change::NoChildren => return true,
            }
        }
        false
    }

    fn report_exit(&mut self, pid: Pid, exit: Exit) {
        for job in &mut self.followed {
            if job.first_process == Some(pid) {
                job.first_process = None;
                // It is the only message on this channel, so it fails only if nobody listens.
                let _ = JobExit(exit).send_without_waiting(&job.channel);
                return;
            }
        }
    }

    pub(super) fn condemn_leftovers(&mut self) {
        self.leftovers_condemned = true;
    }

    /// One round of killing. Each death brings a SIGCHLD, and so another round.
    pub(super) fn kill_condemned(&mut self) {
        let any_job_condemned = self.followed.iter().any(|job| job.condemned);
        if !any_job_condemned && !self.leftovers_condemned {
            return;
        }

        let mut tags_still_found = Vec::new();
        let mut found_leftovers = false;
        for child in kill::children() {
            let tag = Tag::of(child).ok();
            match self.followed.iter().find(|job| job.owns(child, tag)) {
                Some(job) if job.condemned => {
                    kill::kill_child(child);
                    tags_still_found.push(job.tag);
                }
                None if self.leftovers_condemned => {
                    kill::kill_child(child);
                    found_leftovers = true;
                }
                _ => {}
            }
        }

        self.leftovers_condemned = found_leftovers;
        self.release_dead_trees(&tags_still_found);
    }

    /// Tells the host of each condemned tree that is gone, by finishing its channel.
    fn release_dead_trees(&mut self, tags_still_found: &[Tag]) {
        let is_dead = |job: &mut FollowedJob| job.condemned && !tags_still_found.contains(&job.tag);
        for job in self.followed.extract_if(.., is_dead) {
            job.channel.finish();
        }
    }
}

#[cfg(test)]
mod tests;
