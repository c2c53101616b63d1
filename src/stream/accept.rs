//! The one accept loop: a thread per connection, up to a cap.

use super::Quota;
use crate::call::after;
use crate::sys;
use crate::sys::fd::{self, Event, Watch};
use std::io;
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// How long to stop accepting when descriptors have run out.
const PAUSE: Duration = Duration::from_millis(50);
/// With two, one client after another starts no thread.
const MAX_IDLE: usize = 2;

pub(crate) trait Listener: AsFd + Send + Sync + 'static {
    type Stream: Send;
    fn unblock(&self) -> io::Result<()>;
    fn next(&self) -> io::Result<Self::Stream>;
}

macro_rules! listener {
    ($listener:ty, $stream:ty) => {
        impl Listener for $listener {
            type Stream = $stream;
            fn unblock(&self) -> io::Result<()> {
                self.set_nonblocking(true)
            }
            fn next(&self) -> io::Result<$stream> {
                self.accept().map(|(stream, _)| stream)
            }
        }
    };
}
listener!(UnixListener, UnixStream);
listener!(TcpListener, TcpStream);

/// Accepts a connection, says so, and serves it.
type Accept = Box<dyn Fn(&Arc<Event>, &mut dyn FnMut()) -> io::Result<()> + Send + Sync>;

/// Dropping it stops accepting, tells the connections, and waits a moment for them to end.
///
/// Each connection has a thread to itself, which waits ahead of it and accepts it. So neither a
/// hand-over nor a thread's start is part of a call's time. Where threads or descriptors run out,
/// clients wait in the backlog: none is accepted and closed.
pub(crate) struct Acceptor {
    stop: Arc<Event>,
    threads: Arc<Quota>,
}

struct Shared {
    name: &'static str,
    socket: OwnedFd,
    accept: Accept,
    stop: Arc<Event>,
    threads: Arc<Quota>,
    /// How many of the threads have no connection.
    idle: AtomicUsize,
}

impl Acceptor {
    /// `serve` gets each connection, and an event that is set when it should wind up.
    pub(crate) fn start<L: Listener>(
        name: &'static str,
        listener: L,
        most: usize,
        serve: impl Fn(L::Stream, &Arc<Event>) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        listener.unblock()?;
        let (socket, stop, threads) = (
            listener.as_fd().try_clone_to_owned()?,
            Arc::new(Event::new()?),
            Quota::new(most),
        );
        let accept: Accept = Box::new(move |stop, accepted| {
            listener
                .next()
                .map(|stream| (accepted(), serve(stream, stop)).1)
        });
        Arc::new(Shared {
            name,
            socket,
            accept,
            stop: stop.clone(),
            threads: threads.clone(),
            idle: AtomicUsize::new(0),
        })
        .add_thread()?;
        Ok(Self { stop, threads })
    }

    /// Stops accepting. Connections that have their request go on.
    pub(crate) fn stop(&self) {
        self.stop.set();
    }
}

impl Shared {
    fn add_thread(self: &Arc<Self>) -> io::Result<()> {
        let Some(share) = self.threads.take(1, Instant::now()) else {
            return Ok(());
        };
        self.idle.fetch_add(1, SeqCst);
        let shared = self.clone();
        sys::thread(self.name, move || (shared.run(), share))
            .map(drop)
            .inspect_err(|_| _ = self.idle.fetch_sub(1, SeqCst))
    }

    fn run(self: Arc<Self>) {
        let mut watches = [Watch::read(&*self.stop), Watch::read(&self.socket)];
        while fd::poll(&mut watches, None).is_ok() && !watches[0].ready() {
            // If there is no thread for the next client, it waits until this one is free.
            let mut accepted =
                || _ = (self.idle.fetch_sub(1, SeqCst) == 1).then(|| self.add_thread());
            match (self.accept)(&self.stop, &mut accepted) {
                Ok(())
                    if self
                        .idle
                        .fetch_update(SeqCst, SeqCst, |idle| (idle < MAX_IDLE).then_some(idle + 1))
                        .is_err() =>
                {
                    return;
                }
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => {
                    std::thread::sleep(PAUSE)
                }
                _ => {}
            }
        }
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        self.stop();
        self.threads
            .take(self.threads.total, after(Duration::from_secs(1)));
    }
}
