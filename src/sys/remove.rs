//! Removing a folder that commands have filled, however deep it is.
//!
//! Descending would take a descriptor or some memory for each level. So nothing is entered but the
//! folders directly in the top one: each is emptied by moving its own folders up into the top,
//! where a later pass finds them.

use super::entropy::random;
use super::fd::{locate, locate_folder_in, path_through_proc};
use std::ffi::OsStr;
use std::fs::{self, DirEntry, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A process that could not be killed might refill the folder for ever.
const GIVE_UP_AFTER: Duration = Duration::from_secs(60);
const OWNER_ONLY: u32 = 0o700;

/// Removes as much as it can. It follows no link, and leaves mounts and what is in them alone.
pub(crate) fn remove_tree(path: &Path) -> io::Result<()> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let top = Folder(locate(parent)?).unlock(name)?;

    let deadline = Instant::now() + GIVE_UP_AFTER;
    while Instant::now() < deadline {
        let removed = remove_one_level(&top)?;
        if removed == 0 {
            break;
        }
    }
    fs::remove_dir(path)
}

/// Returns how many entries it removed or moved.
fn remove_one_level(top: &Folder) -> io::Result<usize> {
    let mut count = 0;
    for entry in fs::read_dir(top.path())? {
        let entry = entry?;
        let removed = if is_folder(&entry) {
            count += empty_into_top(top, &entry.file_name()).unwrap_or(0);
            fs::remove_dir(entry.path())
        } else {
            fs::remove_file(entry.path())
        };

        if removed.is_ok() {
            count += 1;
        }
    }
    Ok(count)
}

/// Removes the files of a folder in `top`, and moves its folders there. Returns how many of both.
fn empty_into_top(top: &Folder, name: &OsStr) -> io::Result<usize> {
    let folder = top.unlock(name)?;

    let mut count = 0;
    for entry in fs::read_dir(folder.path())? {
        let entry = entry?;
        let gone = if is_folder(&entry) {
            move_to_top(top, &folder, &entry)
        } else {
            fs::remove_file(entry.path())
        };

        if gone.is_ok() {
            count += 1;
        }
    }
    Ok(count)
}

fn move_to_top(top: &Folder, parent: &Folder, entry: &DirEntry) -> io::Result<()> {
    // Most are empty, and this needs no room on a disk that may be full.
    if fs::remove_dir(entry.path()).is_ok() {
        return Ok(());
    }

    // A folder must be writable to get a new parent.
    parent.unlock(&entry.file_name())?;
    let unused_name = format!("{:x}", random()?);
    fs::rename(entry.path(), top.path().join(unused_name))
}

/// A link to a folder is none.
fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}

/// A folder that is known by a descriptor, so that no link can be put on the way to it.
struct Folder(File);

impl Folder {
    fn path(&self) -> PathBuf {
        path_through_proc(&self.0)
    }

    /// Finds a folder in this one, and gives its owner all rights to it. Go's module cache, for
    /// one, leaves folders that cannot be written.
    fn unlock(&self, name: &OsStr) -> io::Result<Self> {
        let folder = Self(locate_folder_in(&self.0, name)?);
        // If the rights are needed, a later step fails.
        let _ = fs::set_permissions(folder.path(), Permissions::from_mode(OWNER_ONLY));
        Ok(folder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn all_is_removed_and_nothing_is_touched_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        for name in ["top/a/b/c", "outside"] {
            fs::create_dir_all(at(name)).unwrap();
            fs::write(at(name).join("file"), "").unwrap();
        }
        fs::set_permissions(at("outside"), Permissions::from_mode(0o750)).unwrap();
        for link in ["link", "top/link", "top/a/link", "top/a/b/link"] {
            symlink(at("outside"), at(link)).unwrap();
        }

        remove_tree(&at("top")).unwrap();
        assert!(!at("top").exists());
        assert!(remove_tree(&at("link")).is_err());

        assert!(at("outside/file").exists());
        let mode = at("outside").metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o750);
    }

    #[test]
    fn a_mount_is_not_entered() {
        let root = locate(Path::new("/")).unwrap();
        let error = locate_folder_in(&root, OsStr::new("proc")).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::CrossesDevices);

        let proc = locate(Path::new("/proc")).unwrap();
        assert!(locate_folder_in(&proc, OsStr::new("tty")).is_ok());
    }
}
