//! Vibe's front end: its socket, its wire format, and all knowledge of its private ways.

mod connection;
mod decode;
pub(crate) mod inflate;
pub(crate) mod payload;
pub(crate) mod recognise;
mod reply;
mod server;
mod spare;
pub(crate) mod wire;
mod words;

pub use server::Server;
