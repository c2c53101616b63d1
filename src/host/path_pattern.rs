//! What the pattern of a read or write rule stands for.

use crate::shell::expand_home;
use std::path::{Path, PathBuf};

/// Whose files the agent's paths name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Files {
    Ours,
    /// The links of this machine say nothing about a far side.
    Elsewhere,
}

/// A path pattern as it is meant: `~` is the home, `src/` is all below it, and the agent knows a
/// folder that is named through a link by its real path.
pub(super) fn spellings(pattern: &str, files: Files) -> Vec<String> {
    let mut pattern = pattern.to_owned();
    if pattern.ends_with('/') {
        pattern.push('*');
    }
    let as_written = expand_home(Path::new(&pattern));
    let mut spellings = vec![as_written.to_string_lossy().into_owned()];

    if files == Files::Ours
        && let Some(real) = with_links_followed(&as_written)
        && real != as_written
    {
        spellings.push(real.to_string_lossy().into_owned());
    }
    spellings
}

/// Follows the links in as much of an absolute pattern as exists.
fn with_links_followed(pattern: &Path) -> Option<PathBuf> {
    if !pattern.is_absolute() {
        return None;
    }

    for folder in pattern.ancestors() {
        if let Ok(real_folder) = folder.canonicalize()
            && let Ok(rest) = pattern.strip_prefix(folder)
        {
            // Joining an empty rest leaves a slash at the end, which the components do not have.
            return Some(real_folder.join(rest).components().collect());
        }
    }
    None
}
