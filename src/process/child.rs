//! A running job as the host sees it: its output, its end, and the fate of its tree.

use super::link::Link;
use super::output::OutputPipe;
use super::reply::{self, Answer, sandbox_ended};
use super::status::status_of;
use crate::call::{Call, Leftovers};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::message::{AboutJob, JobReport, Message, reply_deadline};
use crate::sys::fd::{self, Watch};
use crate::sys::socket::Channel;
use crate::usage::{Meter, Usage};
use std::io::{PipeReader, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

const PUMP_BUFFER_BYTES: usize = 32 << 10;
/// A job has one for its exit, and one for the death of its tree.
const MAX_REPORTS: usize = 2;

/// Dropping it kills the job's whole tree and waits for that, unless it was [kept](Self::keep).
pub(crate) struct Child {
    link: Arc<Link>,
    /// The job channel, whose other end the supervisor holds.
    channel: Channel,
    stdout: OutputPipe,
    stderr: OutputPipe,
    /// As in [`Step::Exited`], once it is known.
    status: Option<i32>,
    kept: bool,
    /// A socket whose end counts as a cancellation.
    client: Option<OwnedFd>,
    /// Where what its processes use is counted.
    meter: Option<Meter>,
}

pub(crate) enum Step {
    /// This many bytes of the buffer were filled.
    Stdout(usize),
    Stderr(usize),
    /// With the exit code, or minus the signal that killed it.
    Exited(i32),
}

/// What a wait found.
enum Ready {
    Stdout,
    Stderr,
    Exit,
}

impl Child {
    pub(super) fn new(link: Arc<Link>, channel: Channel) -> Self {
        Self {
            link,
            channel,
            stdout: OutputPipe::default(),
            stderr: OutputPipe::default(),
            status: None,
            kept: false,
            client: None,
            meter: None,
        }
    }

    pub(crate) fn reading(mut self, stdout: PipeReader, stderr: PipeReader) -> Self {
        self.stdout = OutputPipe::new(stdout);
        self.stderr = OutputPipe::new(stderr);
        self
    }

    /// All that the terminal shows counts as stdout.
    pub(super) fn reading_terminal(mut self, master: OwnedFd, slave: OwnedFd) -> Self {
        self.stdout = OutputPipe::of_terminal(master, slave);
        self
    }

    /// Counts the processes that have ended by the job's exit, or by its drop if that kills them.
    pub(crate) fn count_in(&mut self, meter: Meter) {
        self.meter = Some(meter);
    }

    /// Makes the end of `client` count as a cancellation.
    #[cfg(feature = "agents")]
    pub(crate) fn abandoned_with(mut self, client: &impl AsFd) -> std::io::Result<Self> {
        self.client = Some(client.as_fd().try_clone_to_owned()?);
        Ok(self)
    }

    /// Waits for output or the exit. A cancelled call is an error of kind `TimedOut`.
    ///
    /// The exit does not wait for the pipes to close, which a background job may never do.
    pub(crate) fn step(&mut self, buffer: &mut [u8], call: &Call) -> Result<Step> {
        loop {
            if let Some(step) = self.try_step(buffer, call)? {
                return Ok(step);
            }
        }
    }

    /// One wait of a [step](Self::step). It may find nothing to report, as at a pipe's end.
    pub(super) fn try_step(&mut self, buffer: &mut [u8], call: &Call) -> Result<Option<Step>> {
        if let Some(status) = self.status {
            return self.step_after_exit(buffer, status).map(Some);
        }

        match self.wait(call)? {
            Ready::Exit => {
                self.receive_exit()?;
                Ok(None)
            }
            Ready::Stdout => match self.stdout.read(buffer)? {
                0 => Ok(None),
                count => Ok(Some(Step::Stdout(count))),
            },
            Ready::Stderr => match self.stderr.read(buffer)? {
                0 => Ok(None),
                count => Ok(Some(Step::Stderr(count))),
            },
        }
    }

    #[cfg(any(feature = "mcp", feature = "agents"))]
    pub(super) fn has_closed_stdout(&self) -> bool {
        self.stdout.has_ended()
    }

    fn step_after_exit(&mut self, buffer: &mut [u8], status: i32) -> Result<Step> {
        let count = self.stdout.read_up_to_exit(buffer)?;
        if count > 0 {
            return Ok(Step::Stdout(count));
        }

        let count = self.stderr.read_up_to_exit(buffer)?;
        if count > 0 {
            return Ok(Step::Stderr(count));
        }
        Ok(Step::Exited(status))
    }

    fn wait(&self, call: &Call) -> Result<Ready> {
        let cancelled = call.cancel_event()?;
        let client = match &self.client {
            Some(client) => Watch::finished(client),
            None => Watch::closed(None),
        };
        let mut watches = [
            self.stdout.watch(),
            self.stderr.watch(),
            Watch::read(&self.channel),
            Watch::read(&*cancelled),
            client,
        ];
        fd::poll(&mut watches, Some(call.deadline()))?;
        let [_, has_stderr, has_exited, _, client_left] = watches.each_ref().map(Watch::ready);

        if has_exited {
            return Ok(Ready::Exit);
        }
        if call.is_cancelled() || client_left {
            let cause = "the program was stopped before it ended";
            return Err(Error::new(ErrorKind::TimedOut, cause));
        }
        // Stderr goes first, so that a flood of stdout cannot starve it.
        if has_stderr {
            return Ok(Ready::Stderr);
        }
        Ok(Ready::Stdout)
    }

    fn receive_exit(&mut self) -> Result<()> {
        let Ok(Some(packet)) = self.channel.receive() else {
            return Err(sandbox_ended());
        };
        let Ok(report @ JobReport::Exited(exit, _)) = JobReport::decode(&packet.bytes) else {
            self.link.end_sandbox();
            return Err(sandbox_ended());
        };
        self.count(report);

        self.stdout.mark_exit();
        self.stderr.mark_exit();
        self.status = Some(status_of(exit));
        Ok(())
    }

    fn count(&self, report: JobReport) {
        if let Some(meter) = &self.meter {
            meter.add(Usage::of_processes(report.consumed()));
        }
    }

    /// Call it only once the channel has ended, so that no read waits.
    fn count_last_reports(&self) {
        for _ in 0..MAX_REPORTS {
            if let Ok(Some(packet)) = self.channel.receive()
                && let Ok(report) = JobReport::decode(&packet.bytes)
            {
                self.count(report);
            }
        }
    }

    /// Copies the job's output until it exits, and returns its status as in [`Step::Exited`].
    pub(crate) fn pump(
        &mut self,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        let mut buffer = [0; PUMP_BUFFER_BYTES];
        loop {
            match self.step(&mut buffer, call)? {
                Step::Stdout(count) => stdout.write_all(&buffer[..count])?,
                Step::Stderr(count) => stderr.write_all(&buffer[..count])?,
                Step::Exited(status) => return Ok(status),
            }
        }
    }

    /// Signals the job's first process.
    pub(crate) fn signal(&self, signal: i32) {
        // An embedder may give any number, and one that is no signal must not turn into one.
        let Ok(signal) = u8::try_from(signal) else {
            return;
        };

        // If the supervisor is gone, so is the job.
        let _ = AboutJob::Signal(signal).send(&self.channel, &[]);
    }

    /// Starts killing the tree, and does not wait for that.
    pub(crate) fn condemn(&self) {
        self.channel.finish();
    }

    /// Makes a job of the fork of this one that made the socket `proof`. `None` if it is refused.
    pub(crate) fn adopt(&self, proof: OwnedFd) -> Result<Option<Self>> {
        let (channel, supervisors_end) = Channel::pair()?;
        AboutJob::Adopt.send(&self.channel, &[proof.as_fd(), supervisors_end.as_fd()])?;
        // While we hold a copy, the supervisor's death would not end the channel.
        drop(supervisors_end);

        // If the reply is late, dropping the channel has the supervisor kill the new job.
        match reply::receive(&channel, reply_deadline())? {
            Answer::Done(_) => Ok(Some(Self::new(self.link.clone(), channel))),
            Answer::Refused(_) => Ok(None),
        }
    }

    /// Lets the tree live until shutdown. The supervisor discards what it prints from now on.
    pub(crate) fn keep(mut self) {
        let mut pipes = Vec::new();
        pipes.extend(self.stdout.still_written());
        pipes.extend(self.stderr.still_written());

        self.kept = AboutJob::Keep.send(&self.channel, &pipes).is_ok();
    }
}

impl Leftovers for Child {
    fn keep(self: Box<Self>) {
        Child::keep(*self);
    }
}

/// Readable once the job has exited.
impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.kept {
            return;
        }

        // The supervisor kills the tree, and finishes its own side once the tree is dead.
        self.channel.finish();
        let mut watches = [Watch::finished(&self.channel)];
        let is_dead = fd::poll(&mut watches, Some(reply_deadline())).unwrap_or(false);

        if !is_dead {
            // If it cannot, nothing may stay.
            let _ = self.link.close();
        } else if self.meter.is_some() {
            self.count_last_reports();
        }
    }
}
