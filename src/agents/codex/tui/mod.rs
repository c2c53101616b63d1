//! Codex's own TUI, as one more client of the conversation. It takes us for an app-server.
//!
//! `server.rs` has the socket, and `client.rs` serves one connection. `requests.rs` is the list of
//! all that a TUI may ask. `prompts.rs` turns its prompts into turns of the queue, and
//! `approvals.rs` puts the gate's questions to it. `thread.rs` and `seat.rs` outlast a connection.

mod approvals;
mod client;
mod prompts;
mod requests;
mod seat;
mod server;
mod thread;
mod wire;

pub(super) use server::TuiServer;
