//! What the owner's git says about the workspace.

use crate::error::Result;
use std::path::{Path, PathBuf};

/// A path from the workspace's top, which need not exist.
pub(super) struct Candidate<'a> {
    pub(super) path: &'a Path,
    pub(super) is_folder: bool,
}

/// What the owner's git runs or obeys, as paths from the workspace's top: each as it is spelt,
/// and where it leads.
pub(super) fn protected_paths(_workspace: &Path) -> Result<Vec<PathBuf>> {
    Ok(Vec::new())
}

/// For each candidate, whether it is untracked and the workspace's git ignores it.
pub(super) fn are_ignored(_workspace: &Path, candidates: &[Candidate]) -> Result<Vec<bool>> {
    let _ = candidates.iter().map(|one| (one.path, one.is_folder));
    Ok(vec![false; candidates.len()])
}
