//! A client of stdio MCP servers.

mod connection;
mod listing;
mod result;
mod server;

pub(super) use listing::list_tools;
pub(super) use server::{Server, close_all};
