//! Connections that cross the sandbox's boundary: the proxy, the model bridge, and our own sockets.
//!
//! A request to the proxy is read by `http` and `proxy_request`. The `judge` holds it against the
//! `allow_list` and has `dial` connect, and `carry` then carries it over a `relay`. `proxy` takes
//! those steps in turn.

mod address;
mod allow_list;
mod attempts;
mod blank;
pub(crate) mod body;
#[cfg(feature = "agents")]
pub(crate) mod bridge;
mod carry;
mod company_proxy;
mod dial;
mod endpoint;
mod fetcher;
mod hop;
pub(crate) mod http;
mod judge;
#[cfg(test)]
mod loopback;
mod no_proxy;
pub(crate) mod proxy;
mod proxy_request;
pub(crate) mod questions;
mod refusal;
mod relay;
pub(crate) mod reply_head;
mod socket_file;
mod socket_peer;
mod trailers;

pub(crate) use allow_list::AllowList;
pub(crate) use company_proxy::CompanyProxy;
pub(crate) use judge::Judge;
pub(crate) use socket_file::SocketFile;
pub(crate) use socket_peer::admits;
