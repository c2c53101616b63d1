//! The scratch folder, which holds the home and temporary files of a sandbox that has no mounts.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

const OWNER_ONLY: u32 = 0o700;

/// Fails if anything is at the path already.
pub(super) fn create(scratch: &Path) -> io::Result<()> {
    DirBuilder::new().mode(OWNER_ONLY).create(scratch)
}

/// Removes as much as it can. Nobody may be left to hear of a failure.
pub(super) fn remove(scratch: &Path) {
    if fs::remove_dir_all(scratch).is_ok() {
        return;
    }

    // Go's module cache, for one, leaves folders that cannot be written.
    make_folders_writable(scratch);
    let _ = fs::remove_dir_all(scratch);
}

fn make_folders_writable(top: &Path) {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(OWNER_ONLY));
        let Ok(entries) = fs::read_dir(folder) else {
            continue;
        };

        for entry in entries.flatten() {
            // This follows no link, and a command may have left one that leads outside.
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    fn mode_of(path: &Path) -> u32 {
        path.metadata().unwrap().permissions().mode() & 0o777
    }

    /// Fills `scratch` with read-only folders and a link to `outside`, which is read-only too.
    fn fill(scratch: &Path, outside: &Path) {
        fs::create_dir_all(scratch.join("a/b")).unwrap();
        fs::write(scratch.join("a/b/file"), "").unwrap();
        fs::create_dir(outside).unwrap();
        symlink(outside, scratch.join("link")).unwrap();
        for folder in [&scratch.join("a/b"), &scratch.join("a"), outside] {
            fs::set_permissions(folder, Permissions::from_mode(0o500)).unwrap();
        }
    }

    #[test]
    fn it_is_private_and_is_removed_with_all_that_it_holds() {
        let folder = tempfile::tempdir().unwrap();
        let scratch = folder.path().join("scratch");
        let outside = folder.path().join("outside");
        create(&scratch).unwrap();
        assert_eq!(mode_of(&scratch), 0o700);
        fill(&scratch, &outside);

        remove(&scratch);
        assert!(!scratch.exists());
        assert!(outside.exists());
    }

    // Root can remove read-only folders as they are, so this step has a test of its own.
    #[test]
    fn folders_are_made_writable_but_not_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let scratch = folder.path().join("scratch");
        let outside = folder.path().join("outside");
        fill(&scratch, &outside);

        make_folders_writable(&scratch);
        assert_eq!(mode_of(&scratch.join("a/b")), 0o700);
        assert_eq!(mode_of(&outside), 0o500);
    }
}
