//! The scratch folder, which holds the home and temporary files of a sandbox that has no mounts.

use crate::sys::remove_tree;
use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

const OWNER_ONLY: u32 = 0o700;

/// Fails if anything is at the path already.
pub(super) fn create(scratch: &Path) -> io::Result<()> {
    DirBuilder::new().mode(OWNER_ONLY).create(scratch)
}

/// Removes as much as it can. Nobody may be left to hear of a failure.
pub(super) fn remove(scratch: &Path) {
    let _ = remove_tree(scratch);
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use std::os::unix::fs::MetadataExt;

    #[test]
    fn it_is_private_and_is_removed_with_all_that_it_holds() {
        let folder = tempfile::tempdir().unwrap();
        let scratch = folder.path().join("scratch");
        create(&scratch).unwrap();
        assert_eq!(scratch.metadata().unwrap().mode() & 0o777, 0o700);
        fs::create_dir_all(scratch.join("a/b")).unwrap();

        remove(&scratch);
        assert!(!scratch.exists());
    }
}
