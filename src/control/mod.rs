//! The owner's socket: one JSON line in, and one out.

mod attach;
#[cfg(feature = "cli")]
mod client;
mod request;
mod server;

#[cfg(feature = "cli")]
pub(crate) use client::send;
#[cfg(feature = "cli")]
pub(crate) use request::ControlRequest;
