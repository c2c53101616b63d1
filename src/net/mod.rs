//! Connections that cross the sandbox's boundary: the proxy, the model bridge, and our own sockets.

mod allow_list;
#[cfg(feature = "acp")]
pub(crate) mod bridge;
pub(crate) mod http;
pub(crate) mod proxy;
mod socket_file;

pub(crate) use allow_list::AllowList;
pub(crate) use socket_file::{SocketFile, admits};
