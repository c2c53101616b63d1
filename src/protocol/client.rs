//! A small blocking client of the agent socket.

use super::RpcError;
use crate::call::after;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::stream::{Line, Timed, read_line};
use serde_json::{Value, json};
use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

/// What Vibe reads at most.
const MAX_REPLY: usize = 64 << 20;

/// Speaks to a [`Server`](crate::Server) as an agent does. It is meant for tests and scripts.
///
/// ```
/// # use agent_socket::*;
/// # use serde_json::json;
/// let host = Host::builder().tool(Tool::new("math", "double", |n: i64, _: &Call| Ok(2 * n))).build()?;
/// let server = Server::bind_private(&host)?;
/// let reply = Client::new(server.path()).call("tools/call", json!({"name": "math.double", "input": 21}))??;
/// assert_eq!(reply["output"], 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Client {
    path: PathBuf,
    timeout: Duration,
}

impl Client {
    /// A client of the socket at `path`. Each call makes a connection of its own.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            timeout: Duration::from_secs(3630),
        }
    }

    /// How long to wait for a reply before hanging up. The default is just over an hour.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sends one request. The outer error means that no reply came; the inner one is the server's.
    pub fn call(&self, method: &str, params: Value) -> Result<Result<Value, RpcError>> {
        let mut reply = self.exchange(
            &self.connect()?,
            &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
        )?;
        match reply.get_mut("result") {
            Some(result) => Ok(Ok(result.take())),
            None => serde_json::from_value(reply["error"].clone())
                .map(Err)
                .map_err(|_| Error::io("the reply is not JSON-RPC")),
        }
    }

    pub(crate) fn connect(&self) -> Result<UnixStream> {
        UnixStream::connect(&self.path)
            .context(format_args!("cannot connect to {}", self.path.display()))
    }

    /// One line out, and one line back.
    pub(crate) fn exchange(&self, socket: &UnixStream, request: &Value) -> Result<Value> {
        let mut stream = Timed::new(socket, after(self.timeout));
        // A server that refuses a request unread still says why.
        let _ = stream.write_all(format!("{request}\n").as_bytes());
        let mut line = Vec::new();
        match read_line(
            &mut BufReader::with_capacity(64 << 10, stream),
            &mut line,
            MAX_REPLY,
        ) {
            Ok(Line::Whole) => crate::stream::from_json(&line)
                .map_err(|error| Error::io(format!("the reply is not JSON: {error}"))),
            Ok(Line::TooLong) => Err(Error::io("the reply is longer than 64 MiB")),
            Ok(Line::Ended) => Err(Error::io(
                "the request was sent, but no answer came before the connection closed",
            )),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => Err(Error::new(
                ErrorKind::TimedOut,
                format!(
                    "the request was sent, but no answer came in {:?}",
                    self.timeout
                ),
            )),
            Err(error) => Err(error).context("the request was sent, but no answer came"),
        }
    }
}
