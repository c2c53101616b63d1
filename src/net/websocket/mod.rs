//! The server's side of a WebSocket (RFC 6455), for text messages and with no extension.
//!
//! `handshake.rs` opens a connection. Then `reader.rs` takes the client's frames apart, and
//! `outbox.rs` sends ours without ever making the sender wait.

#[cfg(any(test, fuzzing))]
#[path = "../../../tests/fuzz/websocket_checks.rs"]
pub(crate) mod checks;
mod frame;
mod handshake;
mod outbox;
mod reader;
mod sha1;
mod socket;
#[cfg(test)]
mod tests;

pub(crate) use frame::CloseCode;
pub(crate) use outbox::Outbox;
pub(crate) use socket::WebSocket;
