//! A stage's changes as a patch in git's style.
//!
//! `sections.rs` writes a section for each file. For one that fits in memory, `compare.rs` finds
//! the edits, `slide.rs` moves them to where a person would put them, and `hunks.rs` prints them.
//! `large.rs` streams the others.

mod compare;
mod edit;
mod header;
mod hunks;
mod large;
mod myers;
#[cfg(feature = "cli")]
mod omissions;
mod sections;
mod slide;
mod source;
#[cfg(test)]
mod tests;

#[cfg(feature = "cli")]
pub(crate) use hunks::write_hunks;
#[cfg(feature = "cli")]
pub(crate) use omissions::{Omission, omissions};
pub(super) use sections::write_patch;
