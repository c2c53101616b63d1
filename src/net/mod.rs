//! Connections that cross the sandbox's boundary: the proxy, the model bridge, and our own sockets.
//!
//! A request to the proxy is read by `http` and `proxy_request`. The `judge` holds it against the
//! `allow_list` and has `dial` connect, and `carry` then carries it over a `relay`. `proxy` takes
//! those steps in turn.

mod address;
mod allow_list;
mod attempts;
pub(crate) mod body;
#[cfg(feature = "agents")]
pub(crate) mod bridge;
mod carry;
mod dial;
mod endpoint;
mod hop;
pub(crate) mod http;
mod judge;
#[cfg(test)]
mod loopback;
pub(crate) mod proxy;
mod proxy_request;
mod refusal;
mod relay;
pub(crate) mod reply_head;
mod socket_file;
mod socket_peer;
mod trailers;

pub(crate) use allow_list::AllowList;
pub(crate) use judge::Judge;
pub(crate) use socket_file::SocketFile;
pub(crate) use socket_peer::admits;
