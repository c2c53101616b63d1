//! The owner's socket: one JSON line in, and one out.

mod attach;
#[cfg(feature = "cli")]
mod client;
mod request;
#[cfg(feature = "agents")]
mod sequels;
mod server;
#[cfg(feature = "agents")]
mod talk;
#[cfg_attr(not(any(feature = "agents", feature = "cli")), allow(dead_code))]
mod talk_request;
#[cfg(feature = "cli")]
mod terminal;

#[cfg(feature = "cli")]
pub(crate) use client::send;
#[cfg(feature = "cli")]
pub(crate) use request::ControlRequest;
#[cfg(feature = "cli")]
pub(crate) use talk_request::{
    EventsParams, HistoryParams, InterruptParams, LeaseParams, PromptParams, SteerParams,
    TalkRequest, WaitParams,
};
#[cfg(feature = "cli")]
pub(crate) use terminal::FarShell;
