//! `stage`: lists stages, and reviews, applies, undoes, fetches or discards one.

mod actions;
mod binaries;
mod losses;
mod named;
mod paint;
mod parse;
mod patch;
mod show;
mod summary;

pub(super) use actions::main;
pub(super) use named::{names, pending_paths};
pub(super) use summary::{closing_lines, is_new, opening, summary};
