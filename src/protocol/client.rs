//! A small blocking client of the agent socket.

use super::RpcError;
use crate::error::{Error, Result};
use crate::stream::{connect, exchange};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::time::Duration;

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
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut reply = exchange(&connect(&self.path)?, &request, self.timeout)?;
        match reply.get_mut("result") {
            Some(result) => Ok(Ok(result.take())),
            None => serde_json::from_value(reply["error"].clone())
                .map(Err)
                .map_err(|_| Error::io("the reply is not JSON-RPC")),
        }
    }
}
