//! A stage and git. `docs/stages-git.md` states the result.
//!
//! Two gits are at work, and neither is ever run on the other's repository. The owner's
//! (`program.rs`) says what is ignored, and fetches. Commands' git has a copy of the git folder,
//! which is hostile input from its first run on. All that leaves that copy is a pack and an id.

mod commit_id;
mod fetch;
mod ignored;
mod program;

pub(super) use commit_id::CommitId;
pub(super) use fetch::fetch;
pub(super) use ignored::{Candidate, are_ignored};

use crate::error::Result;
use crate::view::OwnersGit;
use std::path::{Path, PathBuf};

/// The commits between the stage's first `HEAD` and its latest.
const PACK: &str = "commits.pack";
/// It is there from a run's start until its commits are packed. If that failed, it holds the cause.
const UNPACKED: &str = "unpacked";

/// What the owner's git runs or obeys, as paths from the workspace's top.
pub(super) fn protected_paths(workspace: &Path) -> Result<Vec<PathBuf>> {
    OwnersGit::new(workspace).guarded_paths()
}
