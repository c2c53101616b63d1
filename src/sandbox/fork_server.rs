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
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Mutex;
use std::time::{Duration, Instant};

const REQUEST: &[u8] = b"q";
const OFFER: &[u8] = b"o";
const RUN: &[u8] = b"r";
const TAKEN: &[u8] = b"t";

/// A server that offers no fork to any call for this long is broken.
const STALL_TIME: Duration = REPLY_TIMEOUT;

/// Dropping it kills the server, and the forks that have not become jobs.
pub(super) struct ForkServer {
    job: Child,
    requests: Channel,
    latest_offer: Mutex<Option<Instant>>,
}

/// A fork that has been sent a call.
pub(super) struct Fork {
    pub(super) job: Child,
    pub(super) receipt: Receipt,
}

/// Tells whether a fork took its call.
pub(super) struct Receipt(Channel);

impl Receipt {
    /// Ask once the fork has exited. What it has not said by then, it has not done.
    pub(super) fn was_taken(&self) -> bool {
        // A fork that dies with a message unread leaves an error, which comes before what it sent.
        let message = waiting_message(&self.0).or_else(|| waiting_message(&self.0));
        message.is_some_and(|packet| packet.bytes == TAKEN)
    }
}

impl ForkServer {
    /// Does not wait for it to load.
    pub(super) fn start(runner: &Runner, job: &Job, start: &ServerStart) -> Result<Self> {
        let (requests, servers_end) = Channel::pair()?;
        for message in [start.program.as_bytes(), &start.settings] {
            socket::send(&requests, message, &[], Instant::now())?;
        }

        let job = runner.spawn(job, Some(servers_end.as_fd()))?;
        job.mark_as_fork_server()?;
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

    /// Makes a fork a job, and sends it `input`. `None` means that the server is broken or the call
    /// cancelled, and an error that we lack something ourselves. In both cases nothing has run.
    pub(super) fn fork(&self, input: &[u8], call: &Call) -> Result<Option<Fork>> {
        // The other half is for a cold start.
        let give_up_at = after(call.remaining() / 2);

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

        let fds = [input.as_fd(), jobs_stdout.as_fd(), jobs_stderr.as_fd()];
        if socket::send(&to_fork, RUN, &fds, Instant::now()).is_err() {
            return Ok(None);
        }
        Ok(Some(Fork {
            job: job.reading(stdout, stderr),
            receipt: Receipt(to_fork),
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
