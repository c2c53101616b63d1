//! A small blocking client of the agent socket.

use super::reply::RpcError;
use crate::error::{Error, Result};
use crate::stream::{connect, exchange};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::time::Duration;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3630);

/// Speaks to a [`Server`](crate::Server) as an agent does. It is meant for tests and scripts.
///
/// ```
/// # use agent_socket::*;
/// # use serde_json::json;
/// let double = Tool::new("math", "double", |n: i64, _: &Call| Ok(2 * n));
/// let host = Host::builder().tool(double).build()?;
/// let server = Server::bind_private(&host)?;
///
/// let client = Client::new(server.path());
/// let reply = client.call("tools/call", json!({"name": "math.double", "input": 21}))??;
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
            timeout: DEFAULT_TIMEOUT,
        }
    }

    /// How long to wait for a reply before hanging up. The default is just over an hour.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sends one request. The outer error means that no reply came; the inner one is the server's.
    pub fn call(&self, method: &str, params: Value) -> Result<Result<Value, RpcError>> {
        let socket = connect(&self.path)?;
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut reply = exchange(&socket, &request, self.timeout)?;

        if let Some(result) = reply.get_mut("result") {
            return Ok(Ok(result.take()));
        }
        match serde_json::from_value(reply["error"].clone()) {
            Ok(error) => Ok(Err(error)),
            Err(_) => Err(Error::io("the reply is not JSON-RPC")),
        }
    }
}
