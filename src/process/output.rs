//! The host's end of a job's stdout or stderr.

use crate::sys::fd::{self, Watch};
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

/// A terminal does not tell how much it holds. This is more than it can.
const MAX_BYTES_IN_TERMINAL: usize = 256 << 10;

/// The default is for output that does not come to the host. It never has anything to read.
#[derive(Default)]
pub(super) struct OutputPipe {
    /// `None` once the pipe has ended. Reading it never blocks.
    pipe: Option<PipeReader>,
    /// How much was written before the job's exit and is still unread.
    unread_at_exit: usize,
    /// If `pipe` is the master of a terminal, its slave. While that is open, reading the master
    /// does not fail, though the job may close its own copies and open `/dev/tty` later.
    slave: Option<OwnedFd>,
}

impl OutputPipe {
    pub(super) fn new(pipe: PipeReader) -> Self {
        Self {
            pipe: Some(pipe),
            ..Self::default()
        }
    }

    pub(super) fn of_terminal(master: OwnedFd, slave: OwnedFd) -> Self {
        Self {
            slave: Some(slave),
            ..Self::new(master.into())
        }
    }

    pub(super) fn watch(&self) -> Watch {
        Watch::read_if(self.pipe.as_ref())
    }

    /// Whether all its writers have closed it, and all is read.
    #[cfg(any(feature = "mcp", feature = "agents"))]
    pub(super) fn has_ended(&self) -> bool {
        self.pipe.is_none()
    }

    /// Reads what is there. 0 means that nothing is, for now or for good.
    pub(super) fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(pipe) = &mut self.pipe else {
            return Ok(0);
        };

        match pipe.read(buffer) {
            Ok(0) => {
                self.pipe = None;
                Ok(0)
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
            read => read,
        }
    }

    /// Notes where the call's output ends. A background process may go on writing for ever.
    pub(super) fn mark_exit(&mut self) {
        if self.slave.is_some() {
            self.unread_at_exit = MAX_BYTES_IN_TERMINAL;
        } else if let Some(pipe) = &self.pipe {
            self.unread_at_exit = fd::unread(pipe).unwrap_or(0);
        }
    }

    /// Reads no further than [the mark](Self::mark_exit). 0 means that all of it is read.
    pub(super) fn read_up_to_exit(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread_at_exit == 0 {
            return Ok(0);
        }

        let most = self.unread_at_exit.min(buffer.len());
        let count = self.read(&mut buffer[..most])?;
        if count == 0 {
            // A process of the job has taken the bytes back, or a terminal held no more.
            self.unread_at_exit = 0;
        } else {
            self.unread_at_exit -= count;
        }
        Ok(count)
    }

    /// The pipe, if some process could still write to it.
    pub(super) fn still_written(&self) -> Option<BorrowedFd<'_>> {
        // A terminal is not kept open. It hangs up, as when its window is closed.
        if self.slave.is_some() {
            return None;
        }

        let pipe = self.pipe.as_ref()?.as_fd();
        if fd::is_ready(Watch::closed(Some(pipe))) {
            return None;
        }
        Some(pipe)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::pty;
    use std::fs::File;
    use std::io::Write;

    #[test]
    fn what_is_written_after_the_exit_is_not_the_calls_output() {
        let (reader, mut writer) = fd::pipe().unwrap();
        let mut output = OutputPipe::new(reader);
        writer.write_all(b"before").unwrap();
        output.mark_exit();
        writer.write_all(b"after").unwrap();

        let mut buffer = [0; 4];
        for expected in ["befo", "re", ""] {
            let count = output.read_up_to_exit(&mut buffer).unwrap();
            assert_eq!(&buffer[..count], expected.as_bytes());
        }
    }

    #[test]
    fn all_that_a_terminal_holds_at_the_exit_is_read_and_it_is_not_kept() {
        let master = pty::open_master().unwrap();
        let slave = pty::open_slave(&master).unwrap();
        // More than the 4 KiB that a terminal counts as unread.
        let printed = [b'x'; 6000];
        let mut jobs_end = File::from(slave.try_clone().unwrap());
        jobs_end.write_all(&printed).unwrap();

        let mut output = OutputPipe::of_terminal(master.into(), slave);
        output.mark_exit();
        let mut total = 0;
        while let count @ 1.. = output.read_up_to_exit(&mut [0; 1000]).unwrap() {
            total += count;
        }

        assert_eq!(total, printed.len());
        assert!(output.still_written().is_none());
    }

    #[test]
    fn bytes_that_were_taken_back_are_not_waited_for() {
        let (reader, mut writer) = fd::pipe().unwrap();
        let mut other_reader = reader.try_clone().unwrap();
        let mut output = OutputPipe::new(reader);
        writer.write_all(b"gone").unwrap();
        output.mark_exit();
        other_reader.read_exact(&mut [0; 4]).unwrap();

        assert_eq!(output.read_up_to_exit(&mut [0; 4]).unwrap(), 0);
        assert!(output.still_written().is_some());
    }
}
