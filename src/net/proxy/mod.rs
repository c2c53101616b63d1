//! The forward proxy that leads out of a sandbox with an allow list.
//!
//! It listens inside the sandbox's network namespace, and connects from the host's.
//!
//! `server` reads a `request` and has the judge connect, and `carry` then carries it over a relay.
//! Behind a company's proxy a plain request goes to that `fetcher`, which may send an `error_page`.

mod carry;
mod error_page;
mod fetcher;
mod request;
mod server;

pub(crate) use server::{PORT, Proxy};
