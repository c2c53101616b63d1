//! Our listeners in the sandbox, each of which stands for one allowed place.

use crate::net::endpoint::Endpoint;
use crate::stream::Listener;
use crate::sys::fd::WatchSet;
use crate::sys::lock;
use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex};

/// To an acceptor they are one listener, so they share its threads and its cap.
#[derive(Clone)]
pub(super) struct Listeners(Arc<Shared>);

struct Shared {
    watched: WatchSet,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// No key is used twice, so a connection is never taken for another place's.
    last_key: u64,
    by_key: HashMap<u64, (TcpListener, Endpoint)>,
}

impl Listeners {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(Shared {
            watched: WatchSet::new()?,
            table: Mutex::default(),
        })))
    }

    /// Whatever connects to `listener` wants `place`. A client has no say in that.
    pub(super) fn add(&self, listener: TcpListener, place: Endpoint) -> io::Result<()> {
        listener.set_nonblocking(true)?;

        let mut table = lock(&self.0.table);
        table.last_key += 1;
        let key = table.last_key;
        self.0.watched.add(&listener, key)?;
        table.by_key.insert(key, (listener, place));
        Ok(())
    }

    pub(super) fn has(&self, wanted: &Endpoint) -> bool {
        let table = lock(&self.0.table);
        table.by_key.values().any(|(_, place)| place == wanted)
    }

    /// Connections that have been accepted go on.
    pub(super) fn close_all_of(&self, host: &str) {
        lock(&self.0.table).by_key.retain(|_, (listener, place)| {
            let stays = place.host() != host;
            if !stays {
                let _ = self.0.watched.remove(listener);
            }
            stays
        });
    }
}

impl AsFd for Listeners {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.watched.as_fd()
    }
}

impl Listener for Listeners {
    type Stream = (TcpStream, Endpoint);

    /// Each is made so when it is added.
    fn make_nonblocking(&self) -> io::Result<()> {
        Ok(())
    }

    fn accept_stream(&self) -> io::Result<Self::Stream> {
        let table = lock(&self.0.table);
        let key = self.0.watched.next_ready()?;
        let Some((listener, place)) = key.and_then(|key| table.by_key.get(&key)) else {
            return Err(ErrorKind::WouldBlock.into());
        };

        let (client, _address) = listener.accept()?;
        Ok((client, place.clone()))
    }
}
