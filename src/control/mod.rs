//! The owner's socket: one JSON line in, and one out.

mod client;
mod request;
mod server;

pub(crate) use client::send;
pub(crate) use request::ControlRequest;
pub(crate) use server::ControlServer;
