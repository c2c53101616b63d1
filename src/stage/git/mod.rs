//! A stage and git. `docs/stages-git.md` states the result.
//!
//! Two gits are at work, and neither is ever run on the other's repository. The owner's
//! (`program.rs`) says what is ignored, and fetches. Commands' git has a copy of the git folder,
//! which is hostile input from its first run on. All that leaves that copy is a pack and an id.

mod commit_id;
mod copy;
mod fetch;
mod history;
mod ignored;
mod pack;
mod prepare;
mod program;
mod protected;
mod stores;

#[cfg(feature = "cli")]
pub(super) use commit_id::CommitId;
pub(super) use fetch::fetch;
#[cfg(feature = "cli")]
pub(super) use fetch::refuse_if_unpacked;
pub(super) use history::is_behind;
#[cfg(feature = "cli")]
pub(super) use history::{is_fetched, is_head_within, lacks_a_tip};
pub(super) use ignored::{Candidate, are_ignored};
pub(crate) use pack::RunInside;
pub(super) use pack::{mark_unpacked, pack};
pub(super) use prepare::prepare;
pub(super) use protected::protected_paths;
