//! `ctl`: sends a request to the control socket of a live run.

mod request;
mod status;
mod tui;
mod turns;

pub(super) use request::main;
