//! The supervisor: it starts every job, reports its exit, and kills its tree on request.
//!
//! It has one thread and one loop, and never waits for a job, so no job can wedge it.

use super::{Job, KEEP, Plan, SIGNAL, START, SWEEP, confine, tree, warden};
use crate::error::{Context, Result};
use crate::sys::fd::{self, Watch};
use crate::sys::process::{self, Alone, Change, Pid};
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

/// A child that was forked ahead of its job, to take the fork out of the call's time.
struct Spare {
    channel: Channel,
    tag: u64,
    pid: Pid,
}

struct Supervisor {
    alone: Alone,
    cookie: u64,
    last_tag: u64,
    limits: Vec<(Resource, [u64; 2])>,
    spare: Option<Spare>,
    running: Vec<Running>,
    drains: VecDeque<File>,
    sweeping: bool,
}

pub(super) fn main(alone: Alone, plan: &Plan, host: Channel, warden: &OwnedFd) {
    process::set_name(c"agent-sandbox");
    match Supervisor::new(alone, plan) {
        Err(error) => warden::report(&host, Err(error)),
        Ok((mut supervisor, signals, namespace)) => {
            warden::report(&host, Ok(namespace.as_ref().map(AsFd::as_fd)));
            drop(namespace);
            let _ = supervisor.serve(&host, warden, &signals);
            tree::kill_all(&signals);
        }
    }
}

impl Supervisor {
    fn new(alone: Alone, plan: &Plan) -> Result<(Self, Signals, Option<File>)> {
        let (cookie, last_tag) = (crate::sys::random()?, tree::top_tag(plan.confined)?);
        let mut limits = vec![(Resource::OpenFiles, rights::raise_open_files()?)];
        for &(resource, most) in &plan.limits {
            limits.push((resource, rights::limit(0, resource)?.map(|inherited| inherited.min(most))));
        }
        process::adopt_orphans()?;
        let namespace = confine::apply(plan, cookie)?;
        let signals = Signals::new(&[SIGCHLD]).context("cannot watch for children")?;
        let (running, drains) = Default::default();
        Ok((
            Self { alone, cookie, last_tag, limits, spare: None, running, drains, sweeping: false },
            signals,
            namespace,
        ))
    }

    fn serve(&mut self, host: &Channel, warden: &OwnedFd, signals: &Signals) -> io::Result<()> {
        loop {
            let mut watches = vec![Watch::read(warden), Watch::read(signals), Watch::read(host)];
            watches.extend(self.running.iter().map(|job| Watch::read_if(Some(&job.channel).filter(|_| !job.dying))));
            watches.extend(self.drains.iter().map(Watch::read));
            fd::poll(&mut watches, None)?;
            if watches[0].ready() {
                return Ok(());
            }
            let (calls, drains) = watches[3..].split_at(self.running.len());
            let mut ready = drains.iter().map(Watch::ready);
            self.drains.retain_mut(|pipe| ready.next() != Some(true) || !matches!(pipe.read(&mut [0; 8192]), Ok(0)));
            (0..calls.len()).rev().filter(|&index| calls[index].ready()).for_each(|index| self.hear(index));
            // The signal stays pending until all are reaped, and a death just before it is taken has no other.
            if watches[1].ready() && self.reap() {
                signals.take();
                self.reap();
            }
            if watches[2].ready() {
                match host.receive()? {
                    Some((message, fds)) if message == [START] => self.start(&fds),
                    Some((message, _)) => self.sweeping |= message == [SWEEP],
                    None => return Ok(()),
                }
            }
            self.kill_the_dying();
        }
    }

    fn start(&mut self, fds: &[OwnedFd]) {
        let [channel, job @ ..] = fds else { return };
        let Ok(channel) = channel.try_clone().map(Channel) else { return };
        let job: Vec<_> = job.iter().map(AsFd::as_fd).collect();
        let hand_over = |spare: Spare| {
            // A command may have stopped it.
            process::kill(spare.pid, SIGCONT);
            spare.channel.send(&[START], &job, Instant::now()).map(|()| spare)
        };
        match self
            .spare
            .take()
            .map(hand_over)
            .and_then(io::Result::ok)
            .map_or_else(|| self.fork().and_then(hand_over), Ok)
        {
            Ok(spare) => self.running.push(Running { channel, tag: spare.tag, root: Some(spare.pid), dying: false }),
            Err(error) => {
                if let Some(Ok(stderr)) = fds.get(3).map(OwnedFd::try_clone) {
                    let _ = File::from(stderr)
                        .write_all(format!("agent-socket: cannot start a process: {error}\n").as_bytes());
                }
                let _ = channel.send(&1i32.to_ne_bytes(), &[], Instant::now());
                channel.finish();
            }
        }
    }

    fn fork(&mut self) -> io::Result<Spare> {
        let (channel, theirs) = Channel::pair()?;
        self.last_tag = self.last_tag.checked_sub(1).ok_or_else(|| io::Error::other("ulimit -x is too low"))?;
        let Some(pid) = self.alone.fork()? else {
            drop(channel);
            process::exit(self.become_job(&theirs).unwrap_or_else(|error| {
                let _ = writeln!(io::stderr(), "agent-socket: cannot start a process: {error}");
                1
            }));
        };
        Ok(Spare { channel, tag: self.last_tag, pid })
    }

    /// In the forked child: gets ready, waits for a job and does it.
    fn become_job(&mut self, supervisor: &Channel) -> io::Result<i32> {
        // Others' pipes and channels must not stay open for as long as we wait.
        self.running.clear();
        self.drains.clear();
        process::new_session()?;
        rights::set_limit(Resource::Locks, [self.last_tag; 2], self.cookie)?;
        signal::block_only(&[])?;
        let Some((_, fds)) = supervisor.receive()? else { return Ok(0) };
        let mut fds = fds.into_iter();
        let mut job = Vec::new();
        File::from(fds.next().ok_or(io::ErrorKind::InvalidData)?).read_to_end(&mut job)?;
        [1, 2, 0].into_iter().zip(fds).try_for_each(|(number, with)| fd::replace_stdio(number, with.as_fd()))?;
        self.limits.iter().try_for_each(|&(resource, limit)| rights::set_limit(resource, limit, 0))?;
        Ok(Job::decode(&job).ok_or(io::ErrorKind::InvalidData)?.run())
    }

    /// Takes a message from the host about one job.
    fn hear(&mut self, index: usize) {
        let job = &mut self.running[index];
        match job.channel.receive().ok().flatten().as_mut().map(|(message, fds)| (&message[..], fds)) {
            Some((&[SIGNAL, signal], _)) => job.root.iter().for_each(|&root| process::kill(root, signal.into())),
            Some((&[KEEP], pipes)) => {
                self.running.swap_remove(index);
                self.drains.extend(pipes.drain(..).map(File::from));
                self.drains.drain(..self.drains.len().saturating_sub(MAX_DRAINS));
            }
            _ => job.dying = true,
        }
    }

    /// Returns whether it got to the end. It is bounded, so that a stream of orphans cannot hold up a kill.
    fn reap(&mut self) -> bool {
        for _ in 0..4096 {
            match process::reap_any() {
                Change::Ended(pid, status) => {
                    self.spare.take_if(|spare| spare.pid == pid);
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
            for child in
                tree::children().into_iter().filter(|&child| self.spare.as_ref().is_none_or(|spare| spare.pid != child))
            {
                let tag = tree::tag_of(child).ok();
                // A job's first process may not have its tag yet.
                let job = self.running.iter().find(|job| job.root == Some(child) || Some(job.tag) == tag);
                if job.map_or(self.sweeping, |job| job.dying) {
                    tree::kill(child);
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
        if self.spare.is_none() {
            self.spare = self.fork().ok();
        }
    }
}
