//! The host's handle on jobs: start, capture, kill and reap a process tree.
//!
//! ```text
//! host                the embedding process: never forked, never altered
//!  └ warden           a second copy of its program, diverted before `main`; outside the sandbox
//!     └ supervisor    inside the sandbox; one thread, one poll loop; parent of every orphan
//!        └ job        forked ahead of its call, in its own session, with the call's tag
//! ```
//!
//! If any of the first three dies, the others kill everything below them. This folder is the
//! host's side. The other three run the code in `jail`, and `plan::message` lists what crosses.

mod child;
mod helper;
mod helper_version;
mod known_file;
mod link;
mod output;
mod program;
mod reply;
mod runner;
#[cfg(any(feature = "mcp", feature = "agents"))]
mod service;
mod status;

#[cfg(all(feature = "cli", feature = "external-helper"))]
pub(crate) use crate::jail::divert_from_main;
#[cfg(feature = "agents")]
pub(crate) use crate::jail::shim::{SHIM_ARGUMENT, SHIM_VARIABLE};
#[cfg(feature = "agents")]
pub(crate) use crate::plan::Job;
pub(crate) use crate::plan::REPLY_TIMEOUT;
pub(crate) use child::{Child, Step};
#[cfg(feature = "cli")]
pub(crate) use helper::begin_as_command;
pub(crate) use helper::named_helper;
pub use helper::set_helper;
#[cfg(feature = "agents")]
pub(crate) use helper::{shim_file, shim_on_host};
pub(crate) use known_file::KnownFile;
pub use program::Program;
pub(crate) use runner::Runner;
#[cfg(any(feature = "mcp", feature = "agents"))]
pub(crate) use service::Service;
pub(crate) use status::{describe_exit, exit_code};
