//! The store of runs: a folder for each, by which the owner finds it again. `docs/runs.md` has the
//! format.
//!
//! `own_run.rs` is a host's side, and `store.rs` is the side of whoever looks. They need no lock on
//! the store, since `folder.rs` makes and removes a run's files in an order that is safe to watch.

mod description;
mod folder;
mod journal_copy;
mod own_run;
mod store;

pub(crate) use description::{DEFAULT_KEEP_RUNS, Description, Subject};
pub(crate) use folder::KeptRun;
pub(crate) use own_run::{OwnRun, Wishes};
pub(crate) use store::{Listing, RunStore};
