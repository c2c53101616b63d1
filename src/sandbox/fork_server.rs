//! The host's side of one fork server: a job whose forks become jobs of their own.
//!
//! The server's stdin is a channel. Its first two messages are its program and its settings. Each
//! later one is a [`REQUEST`], which brings a new channel for one call. On that:
//!
//! 1. A fork sends [`OFFER`], with a socket that it has made. It has the server's tag, and has
//!    fallen to the supervisor as an orphan.
//! 2. The host shows that socket to the supervisor, which gives its maker a tag of its own.
//! 3. The host sends [`RUN`], with a file that holds the call's input, then stdout and stderr.
//! 4. The fork sends [`TAKEN`] before it acts on the input.
//!
//! The server lives among commands, so nothing that it says is trusted. Whatever goes wrong before
//! the last step, the call has not run.

use crate::call::{Call, ServerStart, after};
use crate::error::Result;
use crate::plan::{Job, REPLY_TIMEOUT};
use crate::process::{Child, Runner};
use crate::sys::fd::{self, Watch};
use crate::sys::lock;
use crate::sys::socket::{self, Channel, Packet};
use std::mem;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Mutex;
use std::time::{Duration, Instant};

const REQUEST: &[u8] = b"q";
const OFFER: &[u8] = b"o";
const RUN: &[u8] = b"r";
const TAKEN: &[u8] = b"t";

/// A server that offers no fork to any call for this long is broken. So is one whose fork leaves
/// its call untaken for this long.
const STALL_TIME: Duration = REPLY_TIMEOUT;

/// Dropping it kills the server, and the forks that have not become jobs.
pub(super) struct ForkServer {
    job: Child,
    requests: Channel,
    latest_offer: Mutex<Option<Instant>>,
}

/// Why a call got no fork. Nothing has run.
pub(super) enum NoFork {
    /// It has ended, sent a bad message, or been silent for all of [`STALL_TIME`].
    ServerIsBroken,
    /// The call had no more time to wait, or we lack something that a cold start will name.
    OurOwnLack,
}

/// A fork that has become a job.
pub(super) struct Fork {
    pub(super) job: Child,
    channel: Channel,
    /// What goes with [`RUN`], until that is sent.
    calls_fds: Vec<OwnedFd>,
    said_taken: bool,
}

impl Fork {
    pub(super) fn send_call(&mut self) {
        let owned = mem::take(&mut self.calls_fds);
        let fds: Vec<_> = owned.iter().map(OwnedFd::as_fd).collect();
        // A fork that does not get the call does not take it, which is noticed next.
        let _ = socket::send(&self.channel, RUN, &fds, Instant::now());
    }

    /// Returns whether it has sent something or ended, within [`STALL_TIME`] and the call's time.
    pub(super) fn wait_for_answer(&self, call: &Call) -> Result<bool> {
        let cancelled = call.cancel_event()?;
        let mut watches = [Watch::read(&self.channel), Watch::read(&*cancelled)];
        fd::poll(&mut watches, Some(call.deadline().min(after(STALL_TIME))))?;

        let [answer, _] = watches;
        Ok(answer.ready())
    }

    /// A no is final only once the fork has exited. What it has not said by then, it has not done.
    pub(super) fn has_taken_its_call(&mut self) -> bool {
        if self.said_taken {
            return true;
        }

        // A fork that dies with a message unread leaves an error, which comes before what it sent.
        let message = waiting_message(&self.channel).or_else(|| waiting_message(&self.channel));
        self.said_taken = message.is_some_and(|packet| packet.bytes == TAKEN);
        self.said_taken
    }
}

impl ForkServer {
    /// Does not wait for it to load.
    pub(super) fn start(runner: &Runner, job: &Job, start: &ServerStart) -> Result<Self> {
        let (requests, servers_end) = Channel::pair()?;
        for message in [start.program.as_bytes(), &start.settings] {
            socket::send(&requests, message, &[], Instant::now())?;
        }

        let job = runner.spawn_fork_server(job, servers_end.as_fd())?;
        Ok(Self {
            job,
            requests,
            latest_offer: Mutex::new(None),
        })
    }

    pub(super) fn has_exited(&self) -> bool {
        fd::is_ready(Watch::read(&self.job))
    }

    pub(super) fn has_offered_a_fork(&self) -> bool {
        lock(&self.latest_offer).is_some()
    }

    /// Starts killing the server. Calls that wait for a fork of it then give up.
    pub(super) fn condemn(&self) {
        self.job.condemn();
    }

    /// Makes a fork a job, ready to be sent `input`.
    pub(super) fn fork(&self, input: &[u8], call: &Call) -> std::result::Result<Fork, NoFork> {
        // The other half is for a cold start.
        let give_up_at = after(call.remaining() / 2);

        match self.fork_by(give_up_at, input, call) {
            Ok(Some(fork)) => Ok(fork),
            Ok(None) if call.is_cancelled() || Instant::now() >= give_up_at => {
                Err(NoFork::OurOwnLack)
            }
            Ok(None) => Err(NoFork::ServerIsBroken),
            Err(_) => Err(NoFork::OurOwnLack),
        }
    }

    /// `None` means that the server is broken or the time up, and an error that we lack something.
    fn fork_by(&self, give_up_at: Instant, input: &[u8], call: &Call) -> Result<Option<Fork>> {
        let (to_fork, forks_end) = Channel::pair()?;
        let send_by = give_up_at.min(after(STALL_TIME));
        if socket::send(&self.requests, REQUEST, &[forks_end.as_fd()], send_by).is_err() {
            return Ok(None);
        }
        // While we hold a copy, the server's death would not end the channel.
        drop(forks_end);

        // The server forks meanwhile.
        let input = fd::memory_file(input)?;
        let (stdout, jobs_stdout) = fd::pipe()?;
        let (stderr, jobs_stderr) = fd::pipe()?;

        let Some(proof) = self.wait_for_offer(&to_fork, give_up_at, call)? else {
            return Ok(None);
        };
        let Some(job) = self.job.adopt(proof)? else {
            return Ok(None);
        };

        Ok(Some(Fork {
            job: job.reading(stdout, stderr),
            channel: to_fork,
            calls_fds: vec![input.into(), jobs_stdout.into(), jobs_stderr.into()],
            said_taken: false,
        }))
    }

    /// Returns the socket that the fork has made.
    fn wait_for_offer(
        &self,
        to_fork: &Channel,
        give_up_at: Instant,
        call: &Call,
    ) -> Result<Option<OwnedFd>> {
        let cancelled = call.cancel_event()?;
        let asked_at = Instant::now();

        // A server that is busy with other calls is still quicker than a cold start.
        let deadline = || {
            let latest_offer = lock(&self.latest_offer).unwrap_or(asked_at);
            give_up_at.min(latest_offer.max(asked_at) + STALL_TIME)
        };
        while Instant::now() < deadline() {
            let mut watches = [Watch::read(to_fork), Watch::read(&*cancelled)];
            if fd::poll(&mut watches, Some(deadline()))? {
                break;
            }
        }

        let offer = waiting_message(to_fork).filter(|packet| packet.bytes == OFFER);
        let proof = offer.and_then(|mut packet| packet.fds.pop());
        if proof.is_some() {
            *lock(&self.latest_offer) = Some(Instant::now());
        }
        Ok(proof)
    }
}

fn waiting_message(channel: &Channel) -> Option<Packet> {
    if !fd::is_ready(Watch::read(channel)) {
        return None;
    }
    channel.receive().ok().flatten()
}

#[cfg(test)]
mod tests;
