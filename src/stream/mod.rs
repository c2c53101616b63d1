//! Bounded input and output, shared by every socket and file that we serve or read.

mod accept;
mod capture;
mod exchange;
mod finder;
mod quota;

pub(crate) use accept::Acceptor;
pub(crate) use capture::{Capture, reserve_mapped};
pub(crate) use exchange::{connect, exchange};
pub(crate) use finder::Finder;
pub(crate) use quota::{Quota, Share};

use crate::sys::fd::{self, Event, Watch};
use std::io::{self, BufRead, Read, Write};
use std::os::fd::AsFd;
use std::time::Instant;

#[derive(Debug, PartialEq)]
pub(crate) enum Line {
    Whole,
    /// The input ended first, perhaps after part of a line.
    Ended,
    TooLong,
}

/// The one line reader: appends to `line` until that ends in a newline or holds `most` bytes.
pub(crate) fn read_line(
    from: &mut impl BufRead,
    line: &mut Vec<u8>,
    most: usize,
) -> io::Result<Line> {
    from.take(most.saturating_sub(line.len()) as u64)
        .read_until(b'\n', line)?;
    Ok(match line.last() {
        Some(b'\n') => Line::Whole,
        _ if line.len() >= most => Line::TooLong,
        _ => Line::Ended,
    })
}

/// `serde_json::from_slice`, without a second copy of the parser in the binary.
pub(crate) fn from_json<'a, T: serde::Deserialize<'a>>(line: &'a [u8]) -> serde_json::Result<T> {
    serde_json::from_str(str::from_utf8(line).map_err(serde::de::Error::custom)?)
}

/// A socket with one deadline for all its reads and writes, so that dripping bytes gains nothing.
pub(crate) struct Timed<'a, S> {
    socket: &'a S,
    pub(crate) deadline: Instant,
    /// Ends any wait early.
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

    pub(crate) fn until(self, stop: &'a Event) -> Self {
        Self {
            stop: Some(stop),
            ..self
        }
    }

    fn wait(&self, watch: Watch) -> io::Result<()> {
        let mut watches = [watch, Watch::read_if(self.stop)];
        if Instant::now() < self.deadline {
            fd::poll(&mut watches, Some(self.deadline))?;
        }
        if watches[0].ready() {
            Ok(())
        } else {
            Err(io::ErrorKind::TimedOut.into())
        }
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
            match crate::sys::socket::send(self.socket, bytes, &[], Instant::now()) {
                Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                    self.wait(Watch::write(self.socket))?
                }
                sent => return sent,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
