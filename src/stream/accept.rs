//! The one accept loop: a thread per connection, up to a cap.

use super::quota::Quota;
use crate::call::after;
use crate::sys;
use crate::sys::fd::{self, Event, Watch};
use std::io::{self, ErrorKind};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

/// How long to stop accepting when descriptors have run out.
const PAUSE: Duration = Duration::from_millis(50);
/// How long connections get to end, once the acceptor is dropped.
const WIND_UP_TIME: Duration = Duration::from_secs(1);
/// With two, one client after another starts no thread.
const MAX_IDLE_THREADS: usize = 2;

/// What Unix and TCP listeners have in common.
pub(crate) trait Listener: AsFd + Send + Sync + 'static {
    type Stream: Send;

    fn make_nonblocking(&self) -> io::Result<()>;
    fn accept_stream(&self) -> io::Result<Self::Stream>;
}

impl Listener for UnixListener {
    type Stream = UnixStream;

    fn make_nonblocking(&self) -> io::Result<()> {
        self.set_nonblocking(true)
    }

    fn accept_stream(&self) -> io::Result<UnixStream> {
        let (stream, _address) = self.accept()?;
        Ok(stream)
    }
}

impl Listener for TcpListener {
    type Stream = TcpStream;

    fn make_nonblocking(&self) -> io::Result<()> {
        self.set_nonblocking(true)
    }

    fn accept_stream(&self) -> io::Result<TcpStream> {
        let (stream, _address) = self.accept()?;
        Ok(stream)
    }
}

/// Dropping it stops accepting, tells the connections, and waits a moment for them to end.
///
/// Each connection has a thread to itself, which waits ahead of it and accepts it. So neither a
/// hand-over nor a thread's start is part of a call's time. Where threads or descriptors run out,
/// clients wait in the backlog: none is accepted and closed.
pub(crate) struct Acceptor {
    stop: Arc<Event>,
    threads: Arc<Quota>,
}

impl Acceptor {
    /// `serve` gets each connection, and an event that is set when it should wind up.
    pub(crate) fn start<L: Listener>(
        thread_name: &'static str,
        listener: L,
        max_connections: usize,
        serve: impl Fn(L::Stream, &Arc<Event>) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        Self::start_boxed(thread_name, listener, max_connections, Box::new(serve))
    }

    /// Apart, so that the binary has no copy of it for each `serve`.
    fn start_boxed<L: Listener>(
        thread_name: &'static str,
        listener: L,
        max_connections: usize,
        serve: Serve<L::Stream>,
    ) -> io::Result<Self> {
        // A client wakes every idle thread. Those that do not get it must not block in `accept`.
        listener.make_nonblocking()?;

        let stop = Arc::new(Event::new()?);
        let threads = Quota::new(max_connections);
        let shared = Arc::new(Shared {
            thread_name,
            listener,
            serve,
            stop: Arc::clone(&stop),
            threads: Arc::clone(&threads),
            idle_threads: AtomicUsize::new(0),
        });
        shared.add_thread()?;

        Ok(Self { stop, threads })
    }

    /// Stops accepting. Connections that have their request go on.
    pub(crate) fn stop(&self) {
        self.stop.set();
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        self.stop();
        // The whole quota is free once every thread has ended.
        self.threads.take(self.threads.total, after(WIND_UP_TIME));
    }
}

type Serve<S> = Box<dyn Fn(S, &Arc<Event>) + Send + Sync>;

/// What the threads of one acceptor use. The listener closes when the last of them ends.
struct Shared<L: Listener> {
    thread_name: &'static str,
    listener: L,
    serve: Serve<L::Stream>,
    stop: Arc<Event>,
    threads: Arc<Quota>,
    /// How many of the threads have no connection.
    idle_threads: AtomicUsize,
}

impl<L: Listener> Shared<L> {
    /// Starts an idle thread, unless the cap is reached.
    fn add_thread(self: &Arc<Self>) -> io::Result<()> {
        let Some(share) = self.threads.take(1, Instant::now()) else {
            return Ok(());
        };

        self.idle_threads.fetch_add(1, SeqCst);
        let shared = Arc::clone(self);
        let started = sys::thread(self.thread_name, move || {
            shared.accept_and_serve();
            // The share goes last, so whoever waits for it finds the listener and `serve` let go.
            drop(share);
        });

        if let Err(error) = started {
            self.idle_threads.fetch_sub(1, SeqCst);
            return Err(error);
        }
        Ok(())
    }

    /// One thread's life.
    fn accept_and_serve(self: Arc<Self>) {
        while let Some(stream) = self.next_connection() {
            let was_last_idle = self.idle_threads.fetch_sub(1, SeqCst) == 1;
            if was_last_idle {
                // If there is no thread for the next client, it waits until one is free.
                let _ = self.add_thread();
            }

            (self.serve)(stream, &self.stop);

            if !self.become_idle() {
                return;
            }
        }
    }

    /// Waits for a client. There is none once the acceptor has stopped.
    fn next_connection(&self) -> Option<L::Stream> {
        loop {
            let mut watches = [Watch::read(&*self.stop), Watch::read(&self.listener)];
            fd::poll(&mut watches, None).ok()?;
            let [stop, _listener] = watches;
            if stop.ready() {
                return None;
            }

            match self.listener.accept_stream() {
                Ok(stream) => return Some(stream),
                // Another thread was quicker.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(_) => thread::sleep(PAUSE),
            }
        }
    }

    /// Counts this thread as idle, unless enough others are.
    fn become_idle(&self) -> bool {
        let one_more = |idle| (idle < MAX_IDLE_THREADS).then_some(idle + 1);
        self.idle_threads
            .fetch_update(SeqCst, SeqCst, one_more)
            .is_ok()
    }
}
