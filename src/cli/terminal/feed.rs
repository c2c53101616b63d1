//! Copies our stdin to a command, on a thread of its own.
//!
//! Nobody waits for that thread. So a command that does not read, or an input that never ends,
//! holds nothing up.

use super::keyboard::{self, FOREGROUND_CHECK_INTERVAL};
use crate::Host;
use crate::error::Result;
use crate::sys::fd::{self, Event, Watch};
use crate::sys::signal::SIGHUP;
use crate::sys::{thread, tty};
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write, stdin};
use std::os::fd::AsFd;
use std::sync::{Arc, OnceLock};

const BUFFER_BYTES: usize = 32 << 10;

/// What the end of our stdin means.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::cli) enum AtEnd {
    /// The command reads the end of its input.
    Close,
    /// The terminal is gone, and the command is stopped.
    HangUp,
}

/// Clones share the one copy.
#[derive(Clone)]
pub(in crate::cli) struct Feed(Arc<Shared>);

struct Shared {
    stop_command: Box<dyn Fn() + Send + Sync>,
    at_end: AtEnd,
    is_over: Event,
    /// Why we have stopped the command, if we have.
    fault: OnceLock<Fault>,
}

pub(in crate::cli) enum Fault {
    HungUp,
    Unreadable(io::Error),
}

impl Feed {
    pub(in crate::cli) fn new(host: &Host, at_end: AtEnd) -> Result<Self> {
        let host = host.clone();
        Self::stopping_by(Box::new(move || host.interrupt(SIGHUP)), at_end)
    }

    /// For a command whose host is another process.
    pub(in crate::cli) fn stopping_by(
        stop_command: Box<dyn Fn() + Send + Sync>,
        at_end: AtEnd,
    ) -> Result<Self> {
        Ok(Self(Arc::new(Shared {
            stop_command,
            at_end,
            is_over: Event::new()?,
            fault: OnceLock::new(),
        })))
    }

    /// Nothing is read before this.
    pub(in crate::cli) fn start(&self, command: File) -> io::Result<()> {
        let source = unbuffered_stdin()?;
        let shared = self.0.clone();
        thread("input", move || shared.run(&source, &command))?;
        Ok(())
    }

    /// Reads no more. Returns why the command was stopped, if that was our doing.
    pub(in crate::cli) fn stop(&self) -> Option<&Fault> {
        self.0.is_over.set();
        self.0.fault.get()
    }

    /// Readable after [`stop`](Self::stop).
    pub(in crate::cli) fn watch_stop(&self) -> Watch {
        Watch::read(&self.0.is_over)
    }
}

impl Shared {
    fn run(&self, source: &File, command: &File) {
        let fault = match (self.copy(source, command), self.at_end) {
            (Ok(()), AtEnd::Close) => return,
            (Err(error), AtEnd::Close) => Fault::Unreadable(error),
            (_, AtEnd::HangUp) => Fault::HungUp,
        };
        if fd::is_ready(Watch::read(&self.is_over)) {
            return;
        }

        let _ = self.fault.set(fault);
        (self.stop_command)();
        // Its input stays open until it is dead, or it would take a part for the whole.
        let _ = fd::poll(&mut [Watch::read(&self.is_over)], None);
    }

    /// Returns at the end of the input, or once the command takes no more.
    fn copy(&self, mut source: &File, command: &File) -> io::Result<()> {
        let is_typed = source.is_terminal();
        let mut buffer = vec![0; BUFFER_BYTES];

        while self.wait_for(Watch::read(source))? {
            if is_typed && !is_typed_for_command(source) {
                continue;
            }

            let count = match source.read(&mut buffer) {
                Ok(0) => break,
                Ok(count) => count,
                Err(error) if is_passing(&error) => continue,
                Err(error) => return Err(error),
            };
            if self.send(&buffer[..count], command).is_err() {
                break;
            }
        }
        Ok(())
    }

    fn send(&self, mut bytes: &[u8], mut command: &File) -> io::Result<()> {
        while !bytes.is_empty() && self.wait_for(Watch::write(command))? {
            match command.write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(error) if is_passing(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// False means that the command is over.
    fn wait_for(&self, watch: Watch) -> io::Result<bool> {
        let mut watches = [Watch::read(&self.is_over), watch];
        fd::poll(&mut watches, None)?;

        let [is_over, _] = &watches;
        Ok(!is_over.ready())
    }
}

/// What is typed may be another job's, or the answer to a question. It waits a while if so.
fn is_typed_for_command(terminal: &File) -> bool {
    if tty::is_in_background(terminal) {
        std::thread::sleep(FOREGROUND_CHECK_INTERVAL);
        return false;
    }

    keyboard::wait_for_answer();
    fd::is_ready(Watch::read(terminal))
}

/// `Stdin` has a buffer, which a poll would not see.
pub(in crate::cli) fn unbuffered_stdin() -> io::Result<File> {
    Ok(stdin().as_fd().try_clone_to_owned()?.into())
}

/// Whether another try may work.
pub(in crate::cli) fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
