//! A two-way JSON-RPC peer on lines, for MCP, Codex and ACP. Lines and queues are bounded.
//!
//! One thread reads and one writes. Requests from the other side are handed to the owner of the
//! peer, so nothing is served on the reader thread.

mod batches;
mod fields;
mod handle;
mod message;
mod outline;
mod reader;
mod shared;
#[cfg(test)]
mod tests;
mod writer;

#[cfg(fuzzing)]
pub(crate) use fields::{parse, parse_batch};
pub(crate) use handle::Peer;
#[cfg(feature = "agents")]
pub(crate) use handle::Pending;
pub(crate) use message::{Answer, Message};
#[cfg(feature = "agents")]
pub(crate) use shared::{Trace, write_trace};
