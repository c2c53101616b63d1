//! A client's connection and its upstream's, and how long the proxy holds the two.

use crate::call::after;
use crate::stream::Timed;
use crate::sys::fd::{Event, Watch, is_ready};
use crate::sys::{self, lock};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const BUFFER_BYTES: usize = 64 << 10;
/// Most bytes come from the upstream, and each piece costs five system calls and wakes the client.
const LARGE_BUFFER_BYTES: usize = 1 << 20;
/// A relay gets a large buffer only among this few, so that commands cannot fill the host's memory.
const MAX_LARGE_BUFFERS: usize = 8;

/// For each way across the sandbox's boundary, such as the proxy. Further clients wait.
pub(super) const MAX_CONNECTIONS: usize = 128;
pub(super) const PATIENCE: Patience = Patience {
    usual: Duration::from_secs(3600),
    when_crowded: Duration::from_secs(5),
    crowd: MAX_CONNECTIONS / 2,
    check_interval: Duration::from_secs(1),
};

/// How long a relay may carry nothing in either direction.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub(super) usual: Duration,
    /// For a client that may have left, while room is short.
    pub(super) when_crowded: Duration,
    /// Room is short when more relays than this are open.
    pub(super) crowd: usize,
    /// How often a wait looks at the above.
    pub(super) check_interval: Duration,
}

/// What all the relays of one proxy share.
pub(super) struct Relays {
    patience: Patience,
    open: AtomicUsize,
}

impl Relays {
    pub(super) fn new(patience: Patience) -> Arc<Self> {
        Arc::new(Self {
            patience,
            open: AtomicUsize::new(0),
        })
    }
}

pub(super) struct Relay {
    pub(super) client: TcpStream,
    pub(super) upstream: TcpStream,
    relays: Arc<Relays>,
    stop: Arc<Event>,
    /// One clock for both directions, since a long download is silent in one of them.
    last_traffic: Mutex<Instant>,
}

impl Relay {
    pub(super) fn new(
        client: TcpStream,
        upstream: TcpStream,
        relays: &Arc<Relays>,
        stop: &Arc<Event>,
    ) -> Arc<Self> {
        // The sender has already chosen when to send, so gathering bytes again would only add
        // delay.
        let _ = client.set_nodelay(true);
        let _ = upstream.set_nodelay(true);

        relays.open.fetch_add(1, Relaxed);
        Arc::new(Self {
            client,
            upstream,
            relays: Arc::clone(relays),
            stop: Arc::clone(stop),
            last_traffic: Mutex::new(Instant::now()),
        })
    }

    /// Passes bytes on as they come. Either side may speak first, and either may finish first.
    pub(super) fn carry_bytes(self: &Arc<Self>) -> io::Result<()> {
        self.carry_bytes_after(Vec::new())
    }

    /// The same, for a client that has already sent `early`.
    pub(super) fn carry_bytes_after(self: &Arc<Self>, early: Vec<u8>) -> io::Result<()> {
        self.run(
            move |relay| {
                relay.copy_or_reset(
                    &mut relay.client_reader(&early),
                    &mut relay.upstream_writer(),
                )
            },
            |relay| relay.copy_or_reset(&mut relay.upstream_reader(), &mut relay.client_writer()),
        )
    }

    /// We do not know the protocol. It may have no other way to tell a part from the whole.
    pub(super) fn copy_or_reset(
        &self,
        from: &mut impl Read,
        to: &mut impl Write,
    ) -> io::Result<()> {
        let copied = io::copy(from, to);
        if copied.is_err() {
            sys::socket::reset(&self.client);
            sys::socket::reset(&self.upstream);
        }
        copied.map(drop)
    }

    /// Runs the two directions side by side, and returns when both have ended.
    pub(super) fn run(
        self: &Arc<Self>,
        outward: impl FnOnce(&Self) -> io::Result<()> + Send + 'static,
        inward: impl FnOnce(&Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let relay = Arc::clone(self);
        let outward = sys::thread("proxy", move || {
            relay.pass_end_on(outward(&relay), &relay.upstream);
        })?;

        self.pass_end_on(inward(self), &self.client);
        let _ = outward.join();
        Ok(())
    }

    fn pass_end_on(&self, outcome: io::Result<()>, receiver: &TcpStream) {
        if outcome.is_ok() {
            // A clean end is passed on. An answer may still come the other way.
            let _ = receiver.shutdown(Shutdown::Write);
        } else {
            // A fault ends both directions.
            let _ = self.client.shutdown(Shutdown::Both);
            let _ = self.upstream.shutdown(Shutdown::Both);
        }
    }

    /// `early` is what was taken off the client's socket before the relay began.
    pub(super) fn client_reader<'a>(&'a self, early: &'a [u8]) -> impl BufRead {
        BufReader::with_capacity(BUFFER_BYTES, early.chain(self.end(Side::Client)))
    }

    pub(super) fn upstream_reader(&self) -> impl BufRead {
        let capacity = if self.relays.open.load(Relaxed) <= MAX_LARGE_BUFFERS {
            LARGE_BUFFER_BYTES
        } else {
            BUFFER_BYTES
        };
        BufReader::with_capacity(capacity, self.end(Side::Upstream))
    }

    pub(super) fn client_writer(&self) -> impl Write {
        self.end(Side::Client)
    }

    pub(super) fn upstream_writer(&self) -> impl Write {
        self.end(Side::Upstream)
    }

    fn end(&self, side: Side) -> End<'_> {
        End { relay: self, side }
    }

    fn should_give_up(&self, side: Side, transfer: Transfer) -> bool {
        let patience = self.relays.patience;
        let silence = lock(&self.last_traffic).elapsed();
        if silence >= patience.usual || is_ready(Watch::read(&*self.stop)) {
            return true;
        }

        // A client that has left looks like one that has sent all and awaits its answer. And while
        // the upstream takes nothing, the client's end cannot get through to us at all.
        let upstream_takes_nothing = side == Side::Upstream && transfer == Transfer::Write;
        let may_have_left = upstream_takes_nothing || is_ready(Watch::finished(&self.client));

        let is_crowded = self.relays.open.load(Relaxed) > patience.crowd;
        may_have_left && is_crowded && silence >= patience.when_crowded
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.relays.open.fetch_sub(1, Relaxed);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Client,
    Upstream,
}

#[derive(Clone, Copy, PartialEq)]
enum Transfer {
    Read,
    Write,
}

/// One of a relay's sockets. A read or a write times out when the relay gives up.
struct End<'a> {
    relay: &'a Relay,
    side: Side,
}

impl End<'_> {
    fn keep_trying(
        &self,
        transfer: Transfer,
        mut attempt: impl FnMut(Timed<TcpStream>) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let relay = self.relay;
        let socket = match self.side {
            Side::Client => &relay.client,
            Side::Upstream => &relay.upstream,
        };

        loop {
            let next_check = after(relay.relays.patience.check_interval);
            let error = match attempt(Timed::new(socket, next_check).cut_off_by(&relay.stop)) {
                Ok(count) => {
                    *lock(&relay.last_traffic) = Instant::now();
                    return Ok(count);
                }
                Err(error) => error,
            };

            // The kernel's own timeout has a number, and means that the connection is dead.
            let is_due_check =
                error.kind() == ErrorKind::TimedOut && error.raw_os_error().is_none();
            if !is_due_check || relay.should_give_up(self.side, transfer) {
                return Err(error);
            }
        }
    }
}

impl Read for End<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.keep_trying(Transfer::Read, |mut socket| socket.read(buffer))
    }
}

impl Write for End<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.keep_trying(Transfer::Write, |mut socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::loopback::pair;
    use std::thread;

    /// How the stream ends for one side, when the other has sent a part and then ends so.
    fn end_seen(sender: Side, end: impl FnOnce(TcpStream)) -> Result<usize, ErrorKind> {
        let (client, our_client) = pair();
        let (our_upstream, server) = pair();
        let stop = Arc::new(Event::new().unwrap());
        let relay = Relay::new(our_client, our_upstream, &Relays::new(PATIENCE), &stop);
        thread::spawn(move || relay.carry_bytes());

        let [mut from, mut to] = match sender {
            Side::Client => [client, server],
            Side::Upstream => [server, client],
        };
        from.write_all(b"part").unwrap();
        to.read_exact(&mut [0; 4]).unwrap();

        end(from);
        to.read_to_end(&mut Vec::new())
            .map_err(|error| error.kind())
    }

    #[test]
    fn a_connection_that_breaks_does_not_look_finished_to_the_other_side() {
        for sender in [Side::Client, Side::Upstream] {
            let seen = end_seen(sender, |stream| sys::socket::reset(&stream));
            assert_eq!(seen, Err(ErrorKind::ConnectionReset));
            assert_eq!(end_seen(sender, drop), Ok(0));
        }
    }
}
