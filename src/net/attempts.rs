//! Connects to whichever of a host's addresses answers first.
//!
//! An address that drops packets would cost its whole timeout. So the next one is tried beside it
//! after a moment, as RFC 8305 suggests.

use crate::call::after;
use crate::sys::fd::{self, Watch};
use crate::sys::socket::{begin_connecting, unless_joined_to_itself};
use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

const HEAD_START: Duration = Duration::from_millis(250);
/// Counted from the last address's start.
const CONNECT_TIME: Duration = Duration::from_secs(10);
const MAX_ADDRESSES: usize = 64;
/// Each is a descriptor. The oldest attempt makes room for the next.
const MAX_AT_ONCE: usize = 6;

pub(super) fn connect_to_any(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut attempts = Attempts {
        open: VecDeque::new(),
        last_error: ErrorKind::NotFound.into(),
    };

    for &address in addresses.iter().take(MAX_ADDRESSES) {
        attempts.begin(address);
        if let Some(stream) = attempts.wait(after(HEAD_START))? {
            return Ok(stream);
        }
    }

    match attempts.wait(after(CONNECT_TIME))? {
        Some(stream) => Ok(stream),
        None if attempts.open.is_empty() => Err(attempts.last_error),
        None => Err(io::Error::new(ErrorKind::TimedOut, "connection timed out")),
    }
}

struct Attempts {
    /// The oldest is at the front.
    open: VecDeque<TcpStream>,
    last_error: io::Error,
}

impl Attempts {
    fn begin(&mut self, address: SocketAddr) {
        if self.open.len() == MAX_AT_ONCE {
            self.open.pop_front();
        }

        match begin_connecting(address) {
            Ok(stream) => self.open.push_back(stream),
            Err(error) => self.last_error = error,
        }
    }

    /// `None` if the deadline has passed, or all attempts have failed.
    fn wait(&mut self, deadline: Instant) -> io::Result<Option<TcpStream>> {
        while let Some(stream) = self.next_to_end(deadline)? {
            let connected = match stream.take_error()? {
                Some(error) => Err(error),
                None => unless_joined_to_itself(stream),
            };

            match connected {
                Ok(stream) => {
                    stream.set_nonblocking(false)?;
                    return Ok(Some(stream));
                }
                Err(error) => self.last_error = error,
            }
        }
        Ok(None)
    }

    fn next_to_end(&mut self, deadline: Instant) -> io::Result<Option<TcpStream>> {
        if self.open.is_empty() {
            return Ok(None);
        }

        let mut watches: Vec<Watch> = self.open.iter().map(Watch::write).collect();
        fd::poll(&mut watches, Some(deadline))?;
        let ended = watches.iter().position(Watch::ready);
        Ok(ended.and_then(|index| self.open.remove(index)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::loopback::{ClosedPort, listen, try_accept};

    #[test]
    fn the_first_address_that_answers_is_taken() {
        let (_first_listener, first) = listen();
        let (second_listener, second) = listen();

        let stream = connect_to_any(&[first, second]).unwrap();
        assert_eq!(stream.peer_addr().unwrap(), first);
        assert!(try_accept(&second_listener).is_none());
    }

    #[test]
    fn sixty_four_addresses_are_tried_and_no_more() {
        let (_listener, open) = listen();
        let closed = ClosedPort::new();
        let after_closed = |count| [vec![closed.address; count], vec![open]].concat();

        let stream = connect_to_any(&after_closed(63)).unwrap();
        assert_eq!(stream.peer_addr().unwrap(), open);

        let error = connect_to_any(&after_closed(64)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
    }

    #[test]
    fn a_closed_port_refuses_even_an_attempt_that_starts_from_it() {
        // Linux picks among some 14,000 ports, so a few of these start from the closed one.
        let closed = ClosedPort::new();
        for _ in 0..50_000 {
            let error = connect_to_any(&[closed.address]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
        }
    }

    #[test]
    fn addresses_that_stay_silent_do_not_keep_a_later_one_from_being_reached() {
        // A listener whose backlog is full drops what comes.
        let (_full_listener, silent) = listen();
        let mut waiting = Vec::new();
        while let Ok(stream) = TcpStream::connect_timeout(&silent, HEAD_START) {
            waiting.push(stream);
        }

        let (_listener, open) = listen();
        let addresses = [vec![silent; MAX_AT_ONCE + 1], vec![open]].concat();
        let stream = connect_to_any(&addresses).unwrap();
        assert_eq!(stream.peer_addr().unwrap(), open);
    }

    #[test]
    fn a_name_without_addresses_is_not_found() {
        let error = connect_to_any(&[]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
    }
}
