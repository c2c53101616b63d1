//! Reading and writing a socket under a deadline.

use crate::sys::fd::{self, Event, Watch};
use crate::sys::socket;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::time::Instant;

/// A socket with one deadline for all its reads and writes, so that dripping bytes gains nothing.
pub(crate) struct Timed<'a, S> {
    socket: &'a S,
    pub(crate) deadline: Instant,
    stop: Option<&'a Event>,
}

impl<'a, S> Timed<'a, S> {
    pub(crate) fn new(socket: &'a S, deadline: Instant) -> Self {
        Self {
            socket,
            deadline,
            stop: None,
        }
    }

    /// Has any wait end early, as a timeout, once `stop` is set.
    pub(crate) fn until(mut self, stop: &'a Event) -> Self {
        self.stop = Some(stop);
        self
    }

    fn wait(&self, socket: Watch) -> io::Result<()> {
        // A poll would report a ready socket even now, and a busy peer could go on for ever.
        if Instant::now() >= self.deadline {
            return Err(ErrorKind::TimedOut.into());
        }

        let mut watches = [socket, Watch::read_if(self.stop)];
        fd::poll(&mut watches, Some(self.deadline))?;

        let [socket, _stop] = watches;
        if !socket.ready() {
            return Err(ErrorKind::TimedOut.into());
        }
        Ok(())
    }
}

impl<'a, S: AsFd> Read for Timed<'a, S>
where
    &'a S: Read,
{
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait(Watch::read(self.socket))?;
        self.socket.read(buffer)
    }
}

impl<S: AsFd> Write for Timed<'_, S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            // `send` is given no time to wait, because it would not notice `stop`.
            match socket::send(self.socket, bytes, &[], Instant::now()) {
                Err(error) if error.kind() == ErrorKind::TimedOut => {
                    self.wait(Watch::write(self.socket))?;
                }
                result => return result,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::call::after;
    use std::os::unix::net::UnixStream;
    use std::time::Duration;

    #[test]
    fn nothing_is_read_after_the_deadline_though_bytes_are_waiting() {
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        theirs.write_all(b"a").unwrap();

        let late = Timed::new(&ours, Instant::now()).read(&mut [0]);
        assert_eq!(late.unwrap_err().kind(), ErrorKind::TimedOut);

        let in_time = Timed::new(&ours, after(Duration::from_secs(20))).read(&mut [0]);
        assert_eq!(in_time.unwrap(), 1);
    }
}
