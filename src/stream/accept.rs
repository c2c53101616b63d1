//! The one accept loop: a thread per connection, up to a cap.

use super::Quota;
use crate::call::after;
use crate::sys::fd::{self, Event, Watch};
use crate::sys::{self, lock};
use std::io;
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

/// How long to stop accepting when connections, threads or descriptors have run out.
const PAUSE: Duration = Duration::from_millis(50);

pub(crate) trait Listener: AsFd + Send + 'static {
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

/// Dropping it stops accepting, tells the connections, and waits a moment for them to end.
pub(crate) struct Acceptor {
    stop: Arc<Event>,
    connections: Arc<Quota>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Acceptor {
    /// `serve` gets each connection, and an event that is set when it should wind up.
    pub(crate) fn start<L: Listener>(
        name: &'static str,
        listener: L,
        most: usize,
        serve: impl Fn(L::Stream, &Event) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        listener.unblock()?;
        let (stop, connections) = (Arc::new(Event::new()?), Quota::new(most));
        let (shared, quota) = (Arc::new((serve, stop.clone())), connections.clone());
        let thread = sys::thread("accept", move || {
            let stop = &*shared.1;
            let stopped = |wait| fd::poll(&mut [Watch::read(stop)], Some(after(wait))).unwrap_or(true);
            loop {
                let mut watches = [Watch::read(stop), Watch::read(&listener)];
                if fd::poll(&mut watches, None).is_err() || watches[0].ready() {
                    return;
                }
                // At the cap the client waits in the backlog. It is never accepted and closed.
                let Some(share) = quota.take(1, after(PAUSE)) else { continue };
                let Ok(stream) = listener.next() else {
                    stopped(PAUSE);
                    continue;
                };
                // A thread that fails to start drops its closure, so the stream stays out here.
                let slot = Arc::new(Mutex::new(Some((share, stream))));
                let connection = || {
                    let (slot, shared) = (slot.clone(), shared.clone());
                    move || {
                        let Some((_share, stream)) = lock(&slot).take() else { return };
                        shared.0(stream, &shared.1);
                        drop(shared);
                    }
                };
                while sys::thread(name, connection()).is_err() && !stopped(PAUSE) {}
            }
        })?;
        Ok(Self { stop, connections, thread: Mutex::new(Some(thread)) })
    }

    /// Stops accepting. Connections that have their request go on.
    pub(crate) fn stop(&self) {
        self.stop.set();
        let thread = lock(&self.thread).take();
        let _ = thread.map(JoinHandle::join);
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        self.stop();
        self.connections.take(self.connections.total, after(Duration::from_secs(1)));
    }
}
