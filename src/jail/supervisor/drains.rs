//! The output pipes of finished calls, which their background processes may still write to.
//!
//! Closing such a pipe would kill its writer with SIGPIPE, and leaving it unread would block the
//! writer. So what arrives is read and thrown away.

use crate::sys::fd::Watch;
use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;

/// Past this many, the oldest background job loses its output pipe.
const MAX_DRAINS: usize = 512;
const READ_BYTES: usize = 8192;

/// Oldest first. The host made the pipes, and reading them never blocks.
#[derive(Default)]
pub(super) struct Drains(VecDeque<File>);

impl Drains {
    pub(super) fn add(&mut self, pipes: Vec<OwnedFd>) {
        self.0.extend(pipes.into_iter().map(File::from));
        while self.0.len() > MAX_DRAINS {
            self.0.pop_front();
        }
    }

    pub(super) fn watches(&self) -> impl Iterator<Item = Watch> {
        self.0.iter().map(Watch::read)
    }

    /// Reads once from each pipe that is ready. `polled` came from [`Self::watches`].
    pub(super) fn discard_output(&mut self, polled: &[Watch]) {
        // Backwards, so that removing a pipe moves only those that were seen to already.
        for (index, watch) in polled.iter().enumerate().rev() {
            if !watch.ready() {
                continue;
            }

            let read = self.0[index].read(&mut [0; READ_BYTES]);
            let has_no_writer = matches!(read, Ok(0));
            if has_no_writer {
                self.0.remove(index);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::fd;
    use std::io::Write;
    use std::net::Shutdown;
    use std::os::fd::AsRawFd;
    use std::os::unix::net::UnixStream;
    use std::time::Instant;

    #[test]
    fn output_is_discarded_and_only_a_stream_that_has_ended_is_closed() {
        // Sockets, because another test's child may briefly hold a pipe's writing end open.
        let (ended, ended_writer) = UnixStream::pair().unwrap();
        let (busy, mut busy_writer) = UnixStream::pair().unwrap();
        ended_writer.shutdown(Shutdown::Write).unwrap();
        busy_writer.write_all(b"output").unwrap();
        let mut drains = Drains::default();
        drains.add(vec![ended.into(), busy.into()]);

        let mut watches: Vec<_> = drains.watches().collect();
        fd::poll(&mut watches, Some(Instant::now())).unwrap();
        drains.discard_output(&watches);

        assert_eq!(drains.0.len(), 1);
        assert!(!drains.watches().any(fd::is_ready));
    }

    #[test]
    fn past_the_bound_the_oldest_pipe_is_closed() {
        let open = |_| OwnedFd::from(File::open("/dev/null").unwrap());
        let pipes: Vec<_> = (0..=MAX_DRAINS).map(open).collect();
        let second_oldest = pipes[1].as_raw_fd();

        let mut drains = Drains::default();
        drains.add(pipes);
        assert_eq!(drains.0.len(), MAX_DRAINS);
        assert_eq!(drains.0[0].as_raw_fd(), second_oldest);
    }
}
