//! The supervisor's loop: it forks a child ahead of every job, and does what the host asks.

use super::adoption::{self, Adoption, Server};
use super::drains::Drains;
use super::jobs::Jobs;
use super::referee::{self, NewestChild};
use super::renames::Renames;
use super::total::Total;
use crate::jail::job::{self, JobSettings};
use crate::jail::{kill, reply};
use crate::plan::Tally;
use crate::plan::message::{Message, Reply, ToSupervisor};
use crate::plan::tag::{Tag, TagCounter};
use crate::sys::Pid;
use crate::sys::fd::{self, Watch};
use crate::sys::process::{self, Fork, SingleThreaded};
use crate::sys::referral::{Referrals, Request};
use crate::sys::signal::Signals;
use crate::sys::socket::Channel;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

pub(super) struct Supervisor {
    single_threaded: SingleThreaded,
    tags: TagCounter,
    settings: JobSettings,
    jobs: Jobs,
    drains: Drains,
    total: Total,
    /// The filter's listener, if there is one.
    referrals: Option<Referrals>,
    renames: Renames,
    newest_child: Option<NewestChild>,
}

/// What one wait found.
struct Events {
    warden_ended: bool,
    child_changed: bool,
    host_spoke: bool,
    call_referred: bool,
    /// One for each job, in order.
    job_channels: Vec<Watch>,
    /// One for each drained pipe, in order.
    drains: Vec<Watch>,
}

/// The host's ends of a new child's channels.
struct HostEnds {
    hand_over: Channel,
    job_channel: Channel,
}

impl Supervisor {
    pub(super) fn new(
        single_threaded: SingleThreaded,
        tags: TagCounter,
        settings: JobSettings,
        referrals: Option<Referrals>,
        tally: Tally,
    ) -> Self {
        Self {
            single_threaded,
            tags,
            settings,
            jobs: Jobs::default(),
            drains: Drains::default(),
            total: Total::kept_in(tally),
            referrals,
            renames: Renames::default(),
            newest_child: None,
        }
    }

    /// Returns when the sandbox must end.
    pub(super) fn serve(
        &mut self,
        host: &Channel,
        warden: &OwnedFd,
        child_signals: &Signals,
    ) -> io::Result<()> {
        self.fork_next(host);

        loop {
            let events = self.wait(host, warden, child_signals)?;
            if events.warden_ended {
                return Ok(());
            }

            // These two come first, while the lists are still as they were for the wait.
            self.drains.discard_output(&events.drains);
            let adoptions = self
                .jobs
                .take_messages(&events.job_channels, &mut self.drains)?;

            for adoption in adoptions {
                self.adopt(adoption);
            }

            if events.child_changed {
                self.jobs.reap(child_signals, &mut self.total);
                if let Some(referrals) = &self.referrals {
                    self.renames.check_on_movers(referrals);
                }
            }

            // After the jobs' messages, so that a server is marked while it is the newest child.
            if events.host_spoke {
                let Some(packet) = host.receive()? else {
                    return Ok(()); // The host has finished.
                };
                match ToSupervisor::decode(&packet.bytes)? {
                    ToSupervisor::ForkNext => self.fork_next(host),
                    ToSupervisor::KillLeftovers => self.jobs.condemn_leftovers(),
                }
            }

            if events.call_referred {
                self.take_referral();
            }
            self.start_movers();

            self.jobs.kill_condemned();
        }
    }

    /// Ends every process. If the warden did that, the kernel would discard what they have used.
    pub(super) fn kill_all(&mut self, child_signals: &Signals) {
        kill::kill_all(child_signals, |consumed| self.total.add(consumed));
    }

    fn wait(&self, host: &Channel, warden: &OwnedFd, signals: &Signals) -> io::Result<Events> {
        let mut watches = vec![
            Watch::read(warden),
            Watch::read(signals),
            Watch::read(host),
            Watch::read_if(self.referrals.as_ref()),
        ];
        // `poll` looks in order. So if it finds the host's `ForkNext`, it also finds the mark that
        // was sent on a job's channel before that.
        let first_job = watches.len();
        watches.extend(self.jobs.watches());
        let first_drain = watches.len();
        watches.extend(self.drains.watches());

        fd::poll(&mut watches, None)?;

        let drains = watches.split_off(first_drain);
        let job_channels = watches.split_off(first_job);
        Ok(Events {
            warden_ended: watches[0].ready(),
            child_changed: watches[1].ready(),
            host_spoke: watches[2].ready(),
            call_referred: watches[3].ready(),
            job_channels,
            drains,
        })
    }

    /// The listener must be readable.
    fn take_referral(&mut self) {
        let Some(referrals) = &self.referrals else {
            return;
        };
        let Ok((referral, request)) = referrals.receive() else {
            return; // Its caller was killed or interrupted.
        };

        match request {
            Request::Change(change) => {
                referee::answer(referrals, referral, change, self.newest_child, &self.jobs);
            }
            Request::Rename(rename) => self.renames.take(referrals, referral, rename),
            Request::Restriction => self.renames.note_restriction(referrals, referral),
        }
    }

    fn start_movers(&mut self) {
        let Some(referrals) = &self.referrals else {
            return;
        };
        let forked = self
            .renames
            .start_movers(self.single_threaded, referrals, &self.settings);

        if let Some(task) = forked
            && let Some(referrals) = self.referrals.take()
        {
            self.close_in_child();
            task.run(&referrals, &self.settings);
        }
    }

    /// Others' pipes and channels must not stay open for as long as a child lives.
    fn close_in_child(&mut self) {
        self.jobs = Jobs::default();
        self.drains = Drains::default();
        self.total = Total::default();
        self.renames = Renames::default();
        self.referrals = None;
    }

    /// A reply that cannot be sent is dropped, since the host has then let go of the job.
    fn adopt(&mut self, adoption: Adoption) {
        let channel = adoption.channel;
        match self.tag_fork(adoption.proof, adoption.server) {
            Ok((fork, tag)) => {
                let _ = Reply::Done.send_without_waiting(&channel);
                self.jobs.add(fork, tag, channel);
                // A command may have stopped it since it made its offer.
                self.jobs.resume(tag);
            }
            Err(error) => {
                let _ = Reply::Refused(error.to_string()).send_without_waiting(&channel);
                channel.finish();
            }
        }
    }

    fn tag_fork(&mut self, proof: OwnedFd, server: Server) -> io::Result<(Pid, Tag)> {
        let fork = adoption::find_fork(proof, server)?;
        // Tags count down, so this one is below the server's and can be set.
        let tag = self.tags.take_next()?;
        adoption::prepare(fork, tag, &self.settings)?;
        Ok((fork, tag))
    }

    /// Forks a child to wait for a job, and sends the host the means to give it one and follow it.
    ///
    /// Forking ahead takes the fork off the call's path.
    fn fork_next(&mut self, host: &Channel) {
        // The host has just used the last child, which a command may have stopped while it waited.
        if let Some(used) = self.newest_child {
            self.jobs.resume(used.tag);
        }

        match self.fork_job() {
            Ok(ends) => reply::done(host, &[ends.hand_over.as_fd(), ends.job_channel.as_fd()]),
            Err(error) => reply::failed(host, &error.into()),
        }
    }

    fn fork_job(&mut self) -> io::Result<HostEnds> {
        let (hand_over, childs_end) = Channel::pair()?;
        let (job_channel, our_end) = Channel::pair()?;
        let host_ends = HostEnds {
            hand_over,
            job_channel,
        };
        let tag = self.tags.take_next()?;

        // Not vfork: a command that stopped the child before its exec would freeze us too.
        match self.single_threaded.fork()? {
            Fork::Parent { child } => {
                self.jobs.add(child, tag, our_end);
                self.newest_child = Some(NewestChild { pid: child, tag });
                Ok(host_ends)
            }
            Fork::Child => {
                drop(host_ends);
                drop(our_end);
                self.close_in_child();

                process::exit(job::main(&childs_end, tag, &self.settings))
            }
        }
    }
}
