//! Stages: copy-on-write views of a workspace, whose changes the owner applies or discards.
//! `docs/stages.md` has the promises and the format.
//!
//! The kernel writes a stage's files, for commands. So all of them are hostile input, and are
//! reached only through `tree.rs`.
//!
//! To follow a change, read `scan.rs`, which finds it; `listing.rs`, which decides whether it is
//! shown and applied; and `apply.rs`, which saves it in a `record.rs` and has `put.rs` write it.

#[cfg(feature = "cli")]
mod advice;
mod apply;
mod change;
mod clock;
mod content;
mod durability;
mod folder;
mod git;
mod handle;
mod listing;
mod moved;
mod patch;
mod path_set;
mod put;
mod record;
mod run;
mod scan;
mod seen;
mod selection;
#[cfg(feature = "config")]
pub(crate) mod store;
mod survey;
mod tree;
mod undo;
mod write;

pub use change::{Change, ChangeKind, Withheld};
pub(crate) use git::RunInside;
pub use handle::{Stage, StageState};
pub(crate) use run::StageRun;
pub use selection::Selection;

#[cfg(feature = "cli")]
pub(crate) use {
    change::Attempt,
    listing::Listing,
    patch::{Omission, omissions, write_hunks},
    tree::EntryType,
};
