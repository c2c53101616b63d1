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
    /// Whether `stop` also ends reads and writes that need not wait.
    stop_cuts_off: bool,
}

impl<'a, S> Timed<'a, S> {
    pub(crate) fn new(socket: &'a S, deadline: Instant) -> Self {
        Self {
            socket,
            deadline,
            stop: None,
            stop_cuts_off: false,
        }
    }

    /// Has any wait end early, as a timeout, once `stop` is set. What has come is still read, so
    /// that a request that was sent in time can be answered.
    pub(crate) fn until(mut self, stop: &'a Event) -> Self {
        self.stop = Some(stop);
        self
    }

    /// Has every read and write fail, as a timeout, once `stop` is set, however busy the peer is.
    pub(crate) fn cut_off_by(mut self, stop: &'a Event) -> Self {
        self.stop_cuts_off = true;
        self.until(stop)
    }

    fn check_cut_off(&self) -> io::Result<()> {
        if self.stop_cuts_off && fd::is_ready(Watch::read_if(self.stop)) {
            return Err(ErrorKind::TimedOut.into());
        }
        Ok(())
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
        self.check_cut_off()?;
        self.socket.read(buffer)
    }
}

impl<S: AsFd> Write for Timed<'_, S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            self.check_cut_off()?;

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
    fn a_cut_off_socket_passes_nothing_though_it_is_ready() {
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        theirs.write_all(b"a").unwrap();
        let stop = Event::new().unwrap();
        stop.set();
        let timed = || Timed::new(&ours, after(Duration::from_secs(20)));

        let read = timed().cut_off_by(&stop).read(&mut [0]);
        assert_eq!(read.unwrap_err().kind(), ErrorKind::TimedOut);
        let written = timed().cut_off_by(&stop).write(b"b");
        assert_eq!(written.unwrap_err().kind(), ErrorKind::TimedOut);

        assert_eq!(timed().until(&stop).read(&mut [0]).unwrap(), 1);
    }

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
