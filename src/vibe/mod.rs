//! Vibe's front end: its socket, its wire format, and all knowledge of its private ways.
//!
//! A command takes this way to the gate:
//!
//! 1. `server.rs` accepts a connection.
//! 2. `connection.rs` checks the peer, and has `receive.rs` read the request.
//! 3. `methods.rs` has `decode.rs` say what the command does, and calls `Gate::execute` with that.
//! 4. `reply.rs` says what Vibe is told, and `encode.rs` writes it.
//!
//! Vibe does its shell and file work through a Python script, its *helper*, so the command that it
//! sends is not the one that the model wrote. `recognise.rs` tells a call of the helper from any
//! other line, `payload.rs` reads the model's operation from it, and `answer.rs` reads how that
//! went. A line runs as it was sent, but for what `git_probe.rs` and `full_disk.rs` add to it.
//! `fork_server.rs` names a quicker way to run it, which a local sandbox may take.

mod answer;
mod connection;
mod decode;
mod edits;
mod encode;
mod fork_server;
mod full_disk;
mod git_probe;
mod housekeeping;
pub(crate) mod inflate;
pub(crate) mod known;
pub(crate) mod launch;
mod methods;
pub(crate) mod payload;
#[cfg(feature = "cli")]
pub(crate) mod printed;
mod process_start;
mod receive;
pub(crate) mod recognise;
mod reply;
mod server;
pub(crate) mod wire;
mod words;

pub use server::Server;

#[cfg(test)]
mod samples;
