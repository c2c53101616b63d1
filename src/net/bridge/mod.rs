//! The model bridge: a port inside the sandbox, relayed to one upstream with the real key added
//! outside. The host's `curl` makes the connection, so that we carry no TLS code.
//!
//! `server` has `request` check what the agent asks, `curl` send it, and `reply` bring the answer.

mod curl;
mod headers;
mod output;
mod reply;
mod request;
mod server;
mod settings;

pub(crate) use server::Loopback;
pub(crate) use settings::Bridge;
