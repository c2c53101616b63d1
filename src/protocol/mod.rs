//! JSON-RPC 2.0 on lines: a server's requests and replies, a client, and a two-way peer.

mod client;
mod codes;
#[cfg(any(feature = "mcp", feature = "agents"))]
mod handshake;
mod measure;
#[cfg(any(feature = "mcp", feature = "agents"))]
pub(crate) mod peer;
mod reply;
mod request;

pub use client::Client;
#[cfg(feature = "agents")]
pub(crate) use codes::PARSE_ERROR;
pub(crate) use codes::{
    ABORTED, BROKEN, INVALID_PARAMS, INVALID_REQUEST, TIMED_OUT, UNKNOWN_METHOD,
};
#[cfg(any(feature = "mcp", feature = "agents"))]
pub(crate) use handshake::{MCP_VERSIONS, identity};
pub use reply::RpcError;
pub(crate) use reply::write_reply;
pub(crate) use request::Request;
