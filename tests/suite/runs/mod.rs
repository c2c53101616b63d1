//! The store of runs, and the subcommands that find a run in it.

mod cancelled;
mod continuing;
mod finding;
mod format;
mod hiding;
mod keeping;
mod planted;
mod pruning;
mod shell;
pub mod support;
mod unasked;
