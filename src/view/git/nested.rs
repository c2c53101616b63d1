//! Looks for repositories near the top of the workspace, without walking the whole tree.

use super::repository::Survey;
use crate::error::Result;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A clone at `a/b` is found, and one at `a/b/c` is not.
pub(super) const MAX_DEPTH: usize = 2;
const NOT_ENTERED: [&str; 2] = [".git", "node_modules"];
/// On most file systems a folder has this many links, and one more for each folder in it.
const LINKS_OF_A_LEAF: u64 = 2;

/// The workspace's folders, down to `MAX_DEPTH`, in which commands can write.
pub(super) fn folders_near_the_top(survey: &mut Survey) -> Result<Vec<PathBuf>> {
    let workspace = survey.mounts.workspace();
    let mut level = survey.subfolders(workspace)?;
    let counting_device = device_that_counts_folders(workspace, level.len());

    let mut found = Vec::new();
    for depth in 1..=MAX_DEPTH {
        let mut next_level = Vec::new();
        for folder in level {
            let is_skipped = NOT_ENTERED.iter().any(|name| folder.ends_with(name));
            if is_skipped || !survey.mounts.is_partly_writable(&folder) {
                continue;
            }

            if depth < MAX_DEPTH && !is_leaf(&folder, counting_device) {
                next_level.extend(survey.subfolders(&folder)?);
            }
            found.push(folder);
        }
        level = next_level;
    }
    Ok(found)
}

/// The workspace's device, if the workspace's own links show that folders are counted there.
fn device_that_counts_folders(workspace: &Path, subfolders: usize) -> Option<u64> {
    let metadata = workspace.metadata().ok()?;
    if metadata.nlink() != LINKS_OF_A_LEAF + subfolders as u64 {
        return None;
    }
    Some(metadata.dev())
}

/// Whether the folder is known to hold no other, so that its files need not be listed.
fn is_leaf(folder: &Path, counting_device: Option<u64>) -> bool {
    let Ok(metadata) = folder.metadata() else {
        return false;
    };
    Some(metadata.dev()) == counting_device && metadata.nlink() == LINKS_OF_A_LEAF
}
