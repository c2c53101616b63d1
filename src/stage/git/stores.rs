//! Finds the object stores in the real git folder, which a stage borrows and does not copy.

use crate::stage::tree::{Tree, is_folder};
use std::io;
use std::path::{Path, PathBuf};

pub(super) const OBJECTS: &str = "objects";
pub(super) const LFS: &str = "lfs";
/// Where a git folder keeps others.
const HOLDERS: [&str; 2] = ["modules", "worktrees"];
const MAX_FOLDERS: usize = 65_536;

/// Each `objects` and `lfs` that is a folder, of the repository and of its submodules.
pub(super) fn find(real: &Tree) -> io::Result<Vec<PathBuf>> {
    let mut stores = Vec::new();
    let mut waiting = vec![PathBuf::new()];

    for _ in 0..MAX_FOLDERS {
        let Some(folder) = waiting.pop() else {
            return Ok(stores);
        };

        // A submodule's name may hold slashes, and may be `objects`.
        let head = real.look(&folder.join("HEAD"))?;
        if head.is_some_and(|head| !head.shape.is_folder()) {
            stores.extend(subfolders(real, &folder, [OBJECTS, LFS])?);
            waiting.extend(subfolders(real, &folder, HOLDERS)?);
        } else if !is_checkout(real, &folder)? {
            waiting.extend(subfolders(real, &folder, real.names(&folder)?)?);
        }
    }

    let cause = format!("its submodules and worktrees have more than {MAX_FOLDERS} folders");
    Err(io::Error::other(cause))
}

/// Some people keep their worktrees in a bare repository's folder.
pub(super) fn is_checkout(real: &Tree, folder: &Path) -> io::Result<bool> {
    Ok(real.look(&folder.join(".git"))?.is_some())
}

/// Those of the names that are folders, and not links to one.
pub(super) fn subfolders(
    real: &Tree,
    folder: &Path,
    names: impl IntoIterator<Item = impl AsRef<Path>>,
) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for name in names {
        let path = folder.join(name);
        if is_folder(real.look(&path)?.as_ref()) {
            found.push(path);
        }
    }
    Ok(found)
}
