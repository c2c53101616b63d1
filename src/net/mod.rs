//! Connections that cross the sandbox's boundary: the proxy, the model bridge, and our own sockets.
//!
//! A request to the proxy is read by `http` and `proxy_request`. The `judge` holds it against the
//! `allow_list` and has `dial` connect, and `carry` then carries it over a `relay`. `proxy` takes
//! those steps in turn. `direct` leads clients that know of no proxy to the same `judge`, and
//! `publish` leads the other way.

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
pub(crate) mod direct;
mod endpoint;
mod error_page;
mod fetcher;
mod hop;
pub(crate) mod http;
mod inside;
mod judge;
#[cfg(test)]
mod loopback;
mod no_proxy;
pub(crate) mod proxy;
mod proxy_request;
mod publish;
pub(crate) mod questions;
mod refusal;
mod relay;
pub(crate) mod reply_head;
mod searchable;
mod socket_file;
mod socket_peer;
mod trailers;

pub(crate) use allow_list::AllowList;
pub(crate) use company_proxy::CompanyProxy;
pub(crate) use inside::Inside;
pub(crate) use judge::Judge;
#[cfg(feature = "cli")]
pub(crate) use judge::with_advice;
pub(crate) use publish::{is_in_use, publish};
pub(crate) use socket_file::SocketFile;
pub(crate) use socket_peer::admits;
