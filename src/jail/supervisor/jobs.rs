//! The jobs that the host still follows: reporting their exits, and killing their trees.
//!
//! Orphans come to the supervisor, and every process of a tree has its job's tag. So a tree is
//! empty exactly when none of the supervisor's children, living or not yet reaped, has that tag.

use super::adoption::{Adoption, Server};
use super::drains::Drains;
use super::total::Total;
use crate::jail::kill;
use crate::plan::message::{AboutJob, JobReport, Message};
use crate::plan::tag::Tag;
use crate::sys::Pid;
use crate::sys::fd::Watch;
use crate::sys::process::{self, Change, Consumed, Exit};
use crate::sys::signal::{SIGCONT, Signals};
use crate::sys::socket::Channel;
use std::os::fd::OwnedFd;
use std::{io, mem};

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
    /// Whether it is a fork server.
    serves_forks: bool,
    /// What its processes have used that the host has not been told of.
    unreported: Consumed,
}

/// How a round of reaping ended.
#[derive(PartialEq)]
enum Round {
    Complete,
    CutShort,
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

    /// One of its processes has been reaped.
    fn note_end(&mut self, pid: Pid, exit: Exit, consumed: Consumed) {
        self.unreported.add(consumed);

        if self.first_process == Some(pid) {
            self.first_process = None;
            let consumed = mem::take(&mut self.unreported);
            self.report(JobReport::Exited(exit, consumed));
        }
    }

    fn report(&self, report: JobReport) {
        // The channel has room for all of a job's reports, so this fails only if nobody listens.
        let _ = report.send_without_waiting(&self.channel);
    }
}

impl Jobs {
    pub(super) fn add(&mut self, first_process: Pid, tag: Tag, channel: Channel) {
        self.followed.push(FollowedJob {
            channel,
            tag,
            first_process: Some(first_process),
            condemned: false,
            serves_forks: false,
            unreported: Consumed::default(),
        });
    }

    /// Lets a job's first process go on, in case it was stopped.
    pub(super) fn resume(&self, tag: Tag) {
        if let Some(job) = self.followed.iter().find(|job| job.tag == tag) {
            job.signal(SIGCONT);
        }
    }

    /// Whether the process is a fork server, or a fork of one that is not a job yet.
    pub(super) fn belongs_to_a_server(&self, pid: Pid) -> bool {
        let tag = Tag::of(pid).ok();
        let mut servers = self.followed.iter().filter(|job| job.serves_forks);
        servers.any(|server| server.owns(pid, tag))
    }

    pub(super) fn watches(&self) -> impl Iterator<Item = Watch> {
        self.followed.iter().map(FollowedJob::watch)
    }

    /// Takes one message from each channel that is ready. `polled` came from [`Self::watches`].
    ///
    /// Returns the requests that it cannot carry out by itself.
    pub(super) fn take_messages(
        &mut self,
        polled: &[Watch],
        drains: &mut Drains,
    ) -> io::Result<Vec<Adoption>> {
        let mut adoptions = Vec::new();
        // Backwards, so that removing a job moves only those that were seen to already.
        for (index, watch) in polled.iter().enumerate().rev() {
            if watch.ready() {
                adoptions.extend(self.take_message(index, drains)?);
            }
        }
        Ok(adoptions)
    }

    fn take_message(&mut self, index: usize, drains: &mut Drains) -> io::Result<Option<Adoption>> {
        let job = &mut self.followed[index];
        let Ok(Some(packet)) = job.channel.receive() else {
            // The host has let go of the job without asking to keep it.
            job.condemned = true;
            return Ok(None);
        };

        match AboutJob::decode(&packet.bytes)? {
            AboutJob::Signal(signal) => job.signal(signal.into()),
            AboutJob::Keep => {
                self.followed.swap_remove(index);
                drains.add(packet.fds);
            }
            AboutJob::ServesForks => job.serves_forks = true,
            AboutJob::Adopt => {
                // If descriptors have run out, the host finds the new channel ended.
                if let Ok([proof, channel]) = <[OwnedFd; 2]>::try_from(packet.fds) {
                    return Ok(Some(Adoption {
                        server: Server {
                            tag: job.tag,
                            first_process: job.first_process,
                        },
                        proof,
                        channel: channel.into(),
                    }));
                }
            }
        }
        Ok(None)
    }

    /// Reaps children, counts what they have used, and tells the host of each job's exit.
    pub(super) fn reap(&mut self, child_signals: &Signals, total: &mut Total) {
        let take_signal = || {
            child_signals.take();
        };
        reap_in_rounds(|| self.reap_one_round(total), take_signal);
    }

    fn reap_one_round(&mut self, total: &mut Total) -> Round {
        for _ in 0..MAX_REAPS_IN_A_ROUND {
            let Some(child) = process::child_with_news() else {
                return Round::Complete;
            };
            self.reap_child(child, total);
        }
        Round::CutShort
    }

    fn reap_child(&mut self, child: Pid, total: &mut Total) {
        // An orphan is known only by its tag, which is gone once it is reaped.
        let tag = Tag::of(child).ok();

        match process::reap(child) {
            Change::Ended(_, exit, consumed) => {
                // The total comes first, so that it has the job by the time the host hears of it.
                total.add(consumed);
                if let Some(job) = self.followed.iter_mut().find(|job| job.owns(child, tag)) {
                    job.note_end(child, exit, consumed);
                }
            }
            // Calls would wait for it in vain. Its death makes them start cold at once.
            Change::Stopped if self.belongs_to_a_server(child) => kill::kill_child(child),
            Change::Stopped | Change::Nothing | Change::NoChildren => {}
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
            job.report(JobReport::TreeDead(job.unreported));
            job.channel.finish();
        }
    }
}

/// Takes the children's signal only when that cannot leave a dead child without one.
fn reap_in_rounds(mut reap_round: impl FnMut() -> Round, take_signal: impl FnOnce()) {
    // The signal stays pending until all are reaped, so that the loop comes back for the rest.
    if reap_round() == Round::CutShort {
        return;
    }

    // A child that died just before the signal is taken brings no signal of its own.
    take_signal();
    reap_round();
}

#[cfg(test)]
mod tests;
