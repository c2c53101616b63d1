//! Loopback sockets for this folder's tests.

use std::io::{ErrorKind, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

/// Only a test that fails waits this long.
const TIMEOUT: Duration = Duration::from_secs(20);

pub(super) fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

pub(super) fn connect(address: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream
}

/// The next connection, if one is waiting.
pub(super) fn try_accept(listener: &TcpListener) -> Option<TcpStream> {
    listener.set_nonblocking(true).unwrap();
    let stream = match listener.accept() {
        Ok((stream, _)) => stream,
        Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
        Err(error) => panic!("cannot accept: {error}"),
    };
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    Some(stream)
}

pub(super) fn accept(listener: &TcpListener) -> TcpStream {
    let start = Instant::now();
    loop {
        if let Some(stream) = try_accept(listener) {
            return stream;
        }
        assert!(start.elapsed() < TIMEOUT, "nobody connected");
        thread::sleep(Duration::from_millis(1));
    }
}

/// The two ends of one connection.
pub(super) fn pair() -> (TcpStream, TcpStream) {
    let (listener, address) = listen();
    let client = connect(address);
    (client, accept(&listener))
}

/// Everything that comes until the other end stops sending.
pub(super) fn read_all(mut stream: &TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

/// A port that refuses connections. It is the client's end of a connection, so no other program
/// can take it while the test runs.
pub(super) struct ClosedPort {
    pub(super) address: SocketAddr,
    _connection: (TcpStream, TcpStream),
}

impl ClosedPort {
    pub(super) fn new() -> Self {
        let (client, server) = pair();
        Self {
            address: client.local_addr().unwrap(),
            _connection: (client, server),
        }
    }
}
