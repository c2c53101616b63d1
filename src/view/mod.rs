//! Decides what commands see. It reads the disk, and changes nothing.

mod environment;
mod git;
mod layout;
mod options;
mod path;
pub(crate) mod programs;
mod setup;
mod toolchains;

pub(crate) use environment::check_variable;
pub(crate) use layout::{Layout, Protection};
pub(crate) use options::Options;
pub use options::{Isolation, Network};
pub(crate) use setup::{IGNORE_FILE, Setup};
