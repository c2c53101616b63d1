//! The supervisor: it forks a child ahead of every job, reports its exit, and kills its tree on request.
//!
//! It has one thread and one loop, and never waits for a job, so no job can wedge it.

use super::{confine, kill, warden};
use crate::error::{Context, Result};
use crate::plan::message::{KEEP, SIGNAL, START, SWEEP};
use crate::plan::{Job, Plan, tag};
use crate::sys::fd::{self, Watch};
use crate::sys::process::{self, Change, Pid, SingleThreaded};
use crate::sys::rights::{self, Resource};
use crate::sys::signal::{self, SIGCHLD, SIGCONT, Signals};
use crate::sys::socket::Channel;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

/// Past this many, the oldest background job loses its output pipe.
const MAX_DRAINS: usize = 512;

struct Running {
    channel: Channel,
    tag: u64,
    /// The job's first process, until it is reaped.
    root: Option<Pid>,
    dying: bool,
}

struct Supervisor {
    alone: SingleThreaded,
    cookie: u64,
    last_tag: u64,
    limits: Vec<(Resource, [u64; 2])>,
    running: Vec<Running>,
    drains: VecDeque<File>,
    sweeping: bool,
}

pub(super) fn main(alone: SingleThreaded, plan: &Plan, host: Channel, warden: &OwnedFd) {
    process::set_name(c"agent-sandbox");
    match Supervisor::new(alone, plan) {
        Err(error) => warden::report(&host, Err(error)),
        Ok((mut supervisor, signals, namespace)) => {
            warden::report(&host, Ok(namespace.as_ref().map(AsFd::as_fd).as_slice()));
            drop(namespace);
            supervisor.offer(&host);
            let _ = supervisor.serve(&host, warden, &signals);
            kill::kill_all(&signals);
        }
    }
}

impl Supervisor {
    fn new(alone: SingleThreaded, plan: &Plan) -> Result<(Self, Signals, Option<File>)> {
        let (cookie, last_tag) = (crate::sys::random()?, tag::top_tag(plan.confined)?);
        let mut limits = vec![(Resource::OpenFiles, rights::raise_open_files()?)];
        for &(resource, most) in &plan.limits {
            limits.push((
                resource,
                rights::limit(0, resource)?.map(|inherited| inherited.min(most)),
            ));
        }
        process::adopt_orphans()?;
        let namespace = confine::apply(plan, cookie)?;
        let signals = Signals::new(&[SIGCHLD]).context("cannot watch for children")?;
        let (running, drains) = Default::default();
        Ok((
            Self {
                alone,
                cookie,
                last_tag,
                limits,
                running,
                drains,
                sweeping: false,
            },
            signals,
            namespace,
        ))
    }

    fn serve(&mut self, host: &Channel, warden: &OwnedFd, signals: &Signals) -> io::Result<()> {
        loop {
            let mut watches = vec![Watch::read(warden), Watch::read(signals), Watch::read(host)];
            watches.extend(
                self.running
                    .iter()
                    .map(|job| Watch::read_if(Some(&job.channel).filter(|_| !job.dying))),
            );
            watches.extend(self.drains.iter().map(Watch::read));
            fd::poll(&mut watches, None)?;
            if watches[0].ready() {
                return Ok(());
            }
            let (calls, drains) = watches[3..].split_at(self.running.len());
            let mut ready = drains.iter().map(Watch::ready);
            self.drains.retain_mut(|pipe| {
                ready.next() != Some(true) || !matches!(pipe.read(&mut [0; 8192]), Ok(0))
            });
            (0..calls.len())
                .rev()
                .filter(|&index| calls[index].ready())
                .for_each(|index| self.hear(index));
            // The signal stays pending until all are reaped, and a death just before it is taken has no other.
            if watches[1].ready() && self.reap() {
                signals.take();
                self.reap();
            }
            if watches[2].ready() {
                match host.receive()? {
                    Some((message, _)) if message == [START] => self.offer(host),
                    Some((message, _)) => self.sweeping |= message == [SWEEP],
                    None => return Ok(()),
                }
            }
            self.kill_the_dying();
        }
    }

    /// Forks a child to wait for a job, and sends the host the means to give it one and to follow it.
    fn offer(&mut self, host: &Channel) {
        // The host has just used the last one, which a command may have stopped while it waited.
        let last = self
            .running
            .iter()
            .find(|job| job.tag == self.last_tag)
            .and_then(|job| job.root);
        last.into_iter().for_each(|pid| process::kill(pid, SIGCONT));
        match self.fork() {
            Ok(channels) => warden::report(host, Ok(&channels.each_ref().map(AsFd::as_fd))),
            Err(error) => warden::report(host, Err(error.into())),
        }
    }

    fn fork(&mut self) -> io::Result<[Channel; 2]> {
        let ((to_child, jobs), (to_us, channel)) = (Channel::pair()?, Channel::pair()?);
        self.last_tag = self
            .last_tag
            .checked_sub(1)
            .ok_or_else(|| io::Error::other("ulimit -x is too low"))?;
        let Some(pid) = self.alone.fork()? else {
            drop((to_child, to_us, channel));
            process::exit(self.become_job(&jobs).unwrap_or_else(|error| {
                let _ = writeln!(
                    io::stderr(),
                    "agent-socket: cannot start a process: {error}"
                );
                1
            }));
        };
        self.running.push(Running {
            channel,
            tag: self.last_tag,
            root: Some(pid),
            dying: false,
        });
        Ok([to_child, to_us])
    }

    /// In the forked child: gets ready, waits for a job and does it.
    fn become_job(&mut self, jobs: &Channel) -> io::Result<i32> {
        // Others' pipes and channels must not stay open for as long as we wait.
        self.running.clear();
        self.drains.clear();
        process::new_session()?;
        rights::set_limit(Resource::Locks, [self.last_tag; 2], self.cookie)?;
        signal::block_only(&[])?;
        let Some((_, fds)) = jobs.receive()? else {
            return Ok(0);
        };
        let mut fds = fds.into_iter();
        let mut job = Vec::new();
        File::from(fds.next().ok_or(io::ErrorKind::InvalidData)?).read_to_end(&mut job)?;
        [1, 2, 0]
            .into_iter()
            .zip(fds)
            .try_for_each(|(number, with)| fd::replace_stdio(number, with.as_fd()))?;
        self.limits
            .iter()
            .try_for_each(|&(resource, limit)| rights::set_limit(resource, limit, 0))?;
        Ok(Job::decode(&job).ok_or(io::ErrorKind::InvalidData)?.run())
    }

    /// Takes a message from the host about one job.
    fn hear(&mut self, index: usize) {
        let job = &mut self.running[index];
        match job
            .channel
            .receive()
            .ok()
            .flatten()
            .as_mut()
            .map(|(message, fds)| (&message[..], fds))
        {
            Some((&[SIGNAL, signal], _)) => job
                .root
                .iter()
                .for_each(|&root| process::kill(root, signal.into())),
            Some((&[KEEP], pipes)) => {
                self.running.swap_remove(index);
                self.drains.extend(pipes.drain(..).map(File::from));
                self.drains
                    .drain(..self.drains.len().saturating_sub(MAX_DRAINS));
            }
            _ => job.dying = true,
        }
    }

    /// Returns whether it got to the end. It is bounded, so that a stream of orphans cannot hold up a kill.
    fn reap(&mut self) -> bool {
        for _ in 0..4096 {
            match process::reap_any() {
                Change::Ended(pid, status) => {
                    if let Some(job) = self.running.iter_mut().find(|job| job.root == Some(pid)) {
                        job.root = None;
                        let _ = job.channel.send(&status.to_ne_bytes(), &[], Instant::now());
                    }
                }
                Change::Stopped => {}
                Change::Nothing | Change::NoChildren => return true,
            }
        }
        false
    }

    /// One round of killing. Each death brings a SIGCHLD, and so another round.
    fn kill_the_dying(&mut self) {
        if self.sweeping || self.running.iter().any(|job| job.dying) {
            let (mut living, mut strays) = (Vec::new(), false);
            for child in kill::children() {
                let tag = tag::tag_of(child).ok();
                // A job's first process may not have its tag yet.
                let job = self
                    .running
                    .iter()
                    .find(|job| job.root == Some(child) || Some(job.tag) == tag);
                if job.map_or(self.sweeping, |job| job.dying) {
                    kill::kill(child);
                    living.extend(job.map(|job| job.tag));
                    strays |= job.is_none();
                }
            }
            self.sweeping = strays;
            self.running.retain(|job| {
                let dead = job.dying && !living.contains(&job.tag);
                if dead {
                    job.channel.finish();
                }
                !dead
            });
        }
    }
}
