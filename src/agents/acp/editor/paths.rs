//! Whether a path lies in the workspace, as a program outside the sandbox would follow it.

use std::path::{Component, Path, PathBuf};

const MAX_PATH_BYTES: usize = 4096;

/// The path without links, if that is in the workspace. Its end need not exist.
pub(super) fn in_workspace(path: &str, workspace: &Path) -> Option<PathBuf> {
    if path.len() > MAX_PATH_BYTES {
        return None;
    }
    let path = workspace.join(path);

    // A link that leads nowhere exists too, and then fails to be followed.
    let mut ancestors = path.ancestors();
    let existing = ancestors.find(|above| above.symlink_metadata().is_ok())?;
    let mut real = existing.canonicalize().ok()?;

    for missing in path.strip_prefix(existing).ok()?.components() {
        let Component::Normal(name) = missing else {
            return None;
        };
        real.push(name);
    }
    real.starts_with(workspace).then_some(real)
}
