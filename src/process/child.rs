//! A running job as the host sees it: its output, its end, and the fate of its tree.

use super::Runner;
use super::runner::ended;
use crate::call::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::message::{KEEP, SIGNAL, soon};
use crate::sys::fd::{self, Watch};
use crate::sys::socket::Channel;
use std::io::{PipeReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

/// Dropping it kills the job's whole tree and waits for that, unless it was [kept](Self::keep).
pub(crate) struct Child {
    runner: Arc<Runner>,
    channel: Channel,
    pipes: [Option<PipeReader>; 2],
    /// The exit status, and how much of each pipe was written before it and is still unread.
    exit: Option<(i32, [usize; 2])>,
    kept: bool,
    /// A socket whose end counts as a cancellation.
    client: Option<OwnedFd>,
}

pub(crate) enum Step {
    Stdout(usize),
    Stderr(usize),
    /// With the exit code, or minus the signal that killed it.
    Exited(i32),
}

impl Child {
    pub(super) fn new(runner: Arc<Runner>, channel: Channel) -> Self {
        Self {
            runner,
            channel,
            pipes: [None, None],
            exit: None,
            kept: false,
            client: None,
        }
    }

    pub(super) fn reading(mut self, stdout: PipeReader, stderr: PipeReader) -> Self {
        self.pipes = [Some(stdout), Some(stderr)];
        self
    }

    #[cfg(feature = "acp")]
    pub(crate) fn abandoned_with(mut self, client: &impl AsFd) -> std::io::Result<Self> {
        self.client = Some(client.as_fd().try_clone_to_owned()?);
        Ok(self)
    }

    /// Waits for output or the exit. A cancelled call is an error of kind `TimedOut`.
    ///
    /// The exit does not wait for the pipes to close, which a background job may never do.
    pub(crate) fn step(&mut self, buffer: &mut [u8], call: &Call) -> Result<Step> {
        loop {
            let (index, most) = match &self.exit {
                Some((status, unread)) => match unread.iter().position(|&count| count > 0) {
                    Some(index) => (index, unread[index].min(buffer.len())),
                    None => return Ok(Step::Exited(*status)),
                },
                None => match self.wait(call)? {
                    Some(index) => (index, buffer.len()),
                    None => continue,
                },
            };
            let count = match self.pipes[index]
                .as_mut()
                .map_or(Ok(0), |pipe| pipe.read(&mut buffer[..most]))
            {
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                    self.exit
                        .iter_mut()
                        .for_each(|(_, unread)| unread[index] = 0);
                    continue;
                }
                count => count?,
            };
            if let Some((_, unread)) = &mut self.exit {
                unread[index] = if count == 0 { 0 } else { unread[index] - count };
            }
            match (count, index) {
                (0, _) => self.pipes[index] = None,
                (_, 0) => return Ok(Step::Stdout(count)),
                _ => return Ok(Step::Stderr(count)),
            }
        }
    }

    /// Returns the pipe to read, or `None` once the exit is known.
    fn wait(&mut self, call: &Call) -> Result<Option<usize>> {
        let cancelled = call.cancel_event()?;
        let [stdout, stderr] = self
            .pipes
            .each_ref()
            .map(|pipe| Watch::read_if(pipe.as_ref()));
        let client = self
            .client
            .as_ref()
            .map_or(Watch::closed(None), Watch::finished);
        let mut watches = [
            stdout,
            stderr,
            Watch::read(&self.channel),
            Watch::read(&*cancelled),
            client,
        ];
        fd::poll(&mut watches, Some(call.deadline()))?;
        if watches[2].ready() {
            let (message, _) = self.channel.receive().ok().flatten().ok_or_else(ended)?;
            let status = i32::from_ne_bytes(*message.first_chunk().ok_or_else(ended)?);
            let unread = |pipe: &Option<PipeReader>| {
                pipe.as_ref()
                    .and_then(|pipe| fd::unread(pipe).ok())
                    .unwrap_or(0)
            };
            self.exit = Some((status, self.pipes.each_ref().map(unread)));
            Ok(None)
        } else if call.is_cancelled() || watches[4].ready() {
            Err(Error::new(
                ErrorKind::TimedOut,
                "the program was stopped before it ended",
            ))
        } else {
            // Stderr goes first, so that a flood of stdout cannot starve it.
            Ok(Some(usize::from(watches[1].ready())))
        }
    }

    /// Copies the job's output until it exits, and returns its status as in [`Step::Exited`].
    pub(crate) fn pump(
        &mut self,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        let mut buffer = [0; 32 << 10];
        loop {
            match self.step(&mut buffer, call)? {
                Step::Stdout(count) => stdout.write_all(&buffer[..count])?,
                Step::Stderr(count) => stderr.write_all(&buffer[..count])?,
                Step::Exited(status) => return Ok(status),
            }
        }
    }

    /// Signals the job's first process.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub(crate) fn signal(&self, signal: i32) {
        let _ = self.channel.send(&[SIGNAL, signal as u8], &[], soon());
    }

    /// Lets the tree live until shutdown. The supervisor discards what it prints from now on.
    pub(crate) fn keep(mut self) {
        let open = self
            .pipes
            .iter()
            .flatten()
            .map(AsFd::as_fd)
            .filter(|&pipe| !fd::is_ready(Watch::closed(Some(pipe))));
        self.kept = self
            .channel
            .send(&[KEEP], &open.collect::<Vec<_>>(), soon())
            .is_ok();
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
        if !self.kept {
            self.channel.finish();
            // The supervisor finishes its side once the tree is dead. If it cannot, nothing may stay.
            if !fd::poll(&mut [Watch::finished(&self.channel)], Some(soon())).unwrap_or(false) {
                let _ = self.runner.close();
            }
        }
    }
}
