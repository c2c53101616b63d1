//! Protecting a path by mounting over it.
//!
//! The caller is in the sandbox's mount namespace, and has the right to mount there.

use super::internal_dir::{FILE_MASK, FOLDER_MASK, PINS};
use crate::error::{Context, Result};
use crate::plan::Guard;
use crate::sys::mount::Tree;
use std::io;
use std::path::Path;

/// Applies the guards in order, and stops at the first that fails.
pub(super) fn apply_all(guards: &[Guard]) -> Result<()> {
    for guard in guards {
        apply(guard)?;
    }
    Ok(())
}

fn apply(guard: &Guard) -> Result<()> {
    let (Guard::Pin(path) | Guard::Freeze(path) | Guard::Mask(path)) = guard;
    let applied = match guard {
        Guard::Pin(_) => pin(path),
        Guard::Freeze(_) => freeze(path),
        Guard::Mask(_) => mask(path),
    };

    // Such as a file that only the host's /proc has, or a placeholder on a read-only disk.
    if applied.is_err() && is_missing(path) {
        return Ok(());
    }
    applied.context(format_args!("cannot protect {}", path.display()))
}

/// What is a mount point anywhere in the namespace cannot be renamed or removed.
///
/// The mount goes on a copy of the parent, out of commands' sight. One on the path itself would be
/// a boundary in their view, and renames across it would fail.
fn pin(path: &Path) -> io::Result<()> {
    let parent = path.parent().unwrap_or(path);
    let name = path.file_name().unwrap_or_default();
    let is_folder = path.symlink_metadata().is_ok_and(|found| found.is_dir());
    let cover = if is_folder { FOLDER_MASK } else { FILE_MASK };

    let pins = Path::new(PINS);
    Tree::copy(parent)?.attach(pins)?;
    Tree::copy_read_only(Path::new(cover))?.attach(&pins.join(name))
}

fn freeze(path: &Path) -> io::Result<()> {
    Tree::copy_read_only(path)?.attach(path)
}

fn mask(path: &Path) -> io::Result<()> {
    let cover = if path.is_dir() {
        FOLDER_MASK
    } else {
        FILE_MASK
    };
    Tree::copy_read_only(Path::new(cover))?.attach(path)
}

fn is_missing(path: &Path) -> bool {
    let lookup = path.symlink_metadata();
    lookup.is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn only_a_name_that_is_not_there_is_missing() {
        let folder = tempfile::tempdir().unwrap();
        let dangling = folder.path().join("dangling");
        let looping = folder.path().join("looping");
        symlink("nowhere", &dangling).unwrap();
        symlink("looping", &looping).unwrap();

        assert!(is_missing(&folder.path().join("nowhere")));
        assert!(!is_missing(&dangling));
        assert!(!is_missing(&looping.join("cannot-look")));
    }
}
