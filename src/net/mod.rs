//! Connections that cross the sandbox's boundary: the proxy, the model bridge, and our own sockets.
//!
//! The `proxy` leads out, and so does `direct`, for clients that know of no proxy. Both ask the
//! `judge`, which holds an endpoint against the `allow_list`, chooses a `route` and connects. A
//! `relay` then holds the two connections. `publish` leads the other way.

mod address;
mod allow_list;
mod attempts;
mod blank;
pub(crate) mod body;
#[cfg(feature = "agents")]
pub(crate) mod bridge;
mod company_proxy;
pub(crate) mod direct;
mod endpoint;
mod hop;
pub(crate) mod http;
mod inside;
mod judge;
#[cfg(test)]
mod loopback;
mod no_proxy;
pub(crate) mod proxy;
mod publish;
pub(crate) mod questions;
mod refusal;
mod relay;
pub(crate) mod reply_head;
mod route;
mod searchable;
mod socket_file;
mod socket_peer;
mod trailers;
#[cfg(feature = "agents")]
pub(crate) mod websocket;

pub(crate) use allow_list::AllowList;
pub(crate) use company_proxy::CompanyProxy;
pub(crate) use inside::Inside;
pub(crate) use judge::Judge;
#[cfg(feature = "cli")]
pub(crate) use judge::{entry_that_allows, with_advice};
pub(crate) use publish::{is_in_use, publish};
pub(crate) use socket_file::SocketFile;
pub(crate) use socket_peer::admits;
#[cfg(feature = "cli")]
pub(crate) use socket_peer::may_be_the_agent;
