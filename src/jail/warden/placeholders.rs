//! Making and removing placeholders, which several sandboxes may be using at once.
//!
//! Removing one would free its path in every sandbox that guards it. So each sandbox holds a shared
//! lock on the placeholder's folder, and only the last to end removes what is there.

use crate::error::{Context, Result};
use crate::plan::Placeholder;
use crate::sys::fd::{self, FileId, Status};
use crate::sys::{self, rights};
use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

/// No placeholder's text is longer, so a longer file holds something of the owner's.
const MAX_TEXT_BYTES: u64 = 3;
/// A sandbox that ends holds a folder's lock only for a moment. Anyone else may hold it for ever.
const LOCK_TRIES: u32 = 100;
const LOCK_PAUSE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct Placeholders {
    /// Innermost first, the order of removal, since a folder may be a placeholder itself.
    folders: Vec<LockedFolder>,
}

/// Known by its descriptor, so the placeholders are found wherever the owner moves it.
struct LockedFolder {
    lock: File,
    id: FileId,
    depth: usize,
    /// The names in it that this sandbox needs, whoever made them.
    names: BTreeSet<PathBuf>,
}

#[derive(PartialEq)]
enum Outcome {
    Present,
    /// Nothing is there, and no command could put anything there.
    Needless,
}

impl Placeholders {
    /// Sees to it that something is at each path below `root`. Those that are needless are taken
    /// off the list, so whatever stays on it must exist.
    pub(super) fn add_all(&mut self, root: &File, wanted: &mut Vec<Placeholder>) -> Result<()> {
        self.forget_removed_folders();

        let mut needless = BTreeSet::<PathBuf>::new();
        for placeholder in wanted.iter() {
            let path = &placeholder.path;
            let lacks_its_folder = path.parent().is_some_and(|above| needless.contains(above));
            let step = format!("cannot make {}", path.display());

            if lacks_its_folder || self.add(root, placeholder).context(step)? == Outcome::Needless {
                needless.insert(path.clone());
            }
        }

        wanted.retain(|placeholder| !needless.contains(&placeholder.path));
        Ok(())
    }

    fn add(&mut self, root: &File, placeholder: &Placeholder) -> io::Result<Outcome> {
        let (Some(above), Some(name)) = (placeholder.path.parent(), placeholder.path.file_name())
        else {
            return Err(ErrorKind::InvalidInput.into());
        };
        let found = fd::find(root, above)?.ok_or(ErrorKind::NotFound)?;
        let status = Status::of(&found)?;
        // A file is in the way, and its pin keeps it there.
        if !status.is_folder() {
            return Ok(Outcome::Needless);
        }

        let folder = fd::path_through_proc(&found);
        let locked = self.lock_once(&folder, status.identity.file, above.iter().count())?;
        locked.names.insert(name.into());

        let path = folder.join(name);
        if path.symlink_metadata().is_ok() {
            return Ok(Outcome::Present);
        }
        let created = match &placeholder.text {
            Some(text) => create_file(&folder, &path, text),
            None => DirBuilder::new()
                .mode(Placeholder::FOLDER_MODE)
                .create(path),
        };
        match created {
            Ok(()) => Ok(Outcome::Present),
            Err(error) => after_failure(error, &folder),
        }
    }

    fn lock_once(
        &mut self,
        folder: &Path,
        id: FileId,
        depth: usize,
    ) -> io::Result<&mut LockedFolder> {
        if let Some(place) = self.folders.iter().position(|known| known.id == id) {
            return Ok(&mut self.folders[place]);
        }

        let locked = LockedFolder {
            lock: lock_shared(folder)?,
            id,
            depth,
            names: BTreeSet::new(),
        };
        let place = self.folders.partition_point(|known| known.depth >= depth);
        self.folders.insert(place, locked);
        Ok(&mut self.folders[place])
    }

    /// Or each folder that the owner replaces would cost a descriptor for the rest of the run.
    fn forget_removed_folders(&mut self) {
        self.folders.retain(|folder| {
            let status = Status::of(&folder.lock);
            !status.is_ok_and(|status| status.links == 0)
        });
    }

    /// Removes the placeholders of each folder that no other sandbox uses.
    pub(super) fn remove_unused(&self) {
        for folder in &self.folders {
            let is_last_user = folder.lock.try_lock().is_ok();
            if !is_last_user {
                continue;
            }
            for name in &folder.names {
                // One that is left does no harm, and the next sandbox tries again.
                let _ = remove_if_ours(&folder.lock, name);
            }
            // A sandbox that starts is waiting for it.
            let _ = folder.lock.unlock();
        }
    }
}

fn lock_shared(folder: &Path) -> io::Result<File> {
    let lock = File::open(folder)?;
    for _ in 0..LOCK_TRIES {
        match lock.try_lock_shared() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::WouldBlock) => thread::sleep(LOCK_PAUSE),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Err(io::Error::other("another program has locked its folder"))
}

/// The file is linked into place, so that the owner's git never finds it half written.
fn create_file(folder: &Path, path: &Path, text: &str) -> io::Result<()> {
    let draft = folder.join(format!(".agent-socket-{}", sys::random()?));
    let linked = write_and_link(&draft, path, text);
    let _ = fs::remove_file(draft);
    linked
}

fn write_and_link(draft: &Path, path: &Path, text: &str) -> io::Result<()> {
    // Commands may be running. A link or a FIFO that one puts at this name must not be opened.
    let mut file = File::create_new(draft)?;
    file.write_all(text.as_bytes())?;
    file.set_permissions(Permissions::from_mode(Placeholder::FILE_MODE))?;
    fs::hard_link(draft, path)
}

/// Passes the failure on, unless the path is safe although we could not make it in `folder`.
fn after_failure(error: io::Error, folder: &Path) -> io::Result<Outcome> {
    match error.kind() {
        // Another sandbox was quicker.
        ErrorKind::AlreadyExists => Ok(Outcome::Present),
        // Commands cannot write there either.
        ErrorKind::ReadOnlyFilesystem => Ok(Outcome::Needless),
        // Nor can they write a folder of someone else's. One of our own they could chmod.
        ErrorKind::PermissionDenied if folder.metadata()?.uid() != rights::uid() => {
            Ok(Outcome::Needless)
        }
        _ => Err(error),
    }
}

/// One that the owner has filled meanwhile stays, and becomes the owner's.
fn remove_if_ours(folder: &File, name: &Path) -> io::Result<()> {
    let Some(found) = fd::find(folder, name)? else {
        return Ok(());
    };
    let status = Status::of(&found)?;
    if !Placeholder::is_marked(&status) {
        return Ok(());
    }

    let path = fd::path_through_proc(folder).join(name);
    if status.is_folder() {
        match fs::remove_dir(path) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
            removed => return removed,
        }
    } else if found.metadata()?.len() <= MAX_TEXT_BYTES {
        return fs::remove_file(path);
    }

    let mode = Permissions::from_mode(Placeholder::mode_without_mark(&status));
    fs::set_permissions(fd::path_through_proc(&found), mode)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root() -> File {
        File::open("/").unwrap()
    }

    /// What one sandbox does: it asks for the file `commondir` and the folder `hooks`.
    fn start_in(folder: &Path) -> Placeholders {
        let mut placeholders = Placeholders::default();
        for (name, text) in [("commondir", Some("./\n")), ("hooks", None)] {
            let placeholder = Placeholder {
                path: folder.join(name),
                text: text.map(String::from),
            };
            placeholders
                .add_all(&root(), &mut vec![placeholder])
                .unwrap();
        }
        placeholders
    }

    fn mode_of(path: &Path) -> u32 {
        path.metadata().unwrap().mode() & 0o7777
    }

    fn names_in(folder: &Path) -> Vec<String> {
        let mut names = Vec::new();
        for entry in fs::read_dir(folder).unwrap() {
            names.push(entry.unwrap().file_name().into_string().unwrap());
        }
        names.sort();
        names
    }

    #[test]
    fn placeholders_are_made_without_a_draft_left_and_removed_at_the_end() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path();
        let placeholders = start_in(folder);
        assert_eq!(names_in(folder), ["commondir", "hooks"]);
        assert_eq!(fs::read(folder.join("commondir")).unwrap(), b"./\n");
        assert!(folder.join("hooks").is_dir());

        placeholders.remove_unused();
        assert!(names_in(folder).is_empty());
    }

    #[test]
    fn only_the_last_sandbox_to_end_removes_them() {
        let folder = tempfile::tempdir().unwrap();
        let first = start_in(folder.path());
        let second = start_in(folder.path());

        first.remove_unused();
        drop(first);
        assert_eq!(names_in(folder.path()), ["commondir", "hooks"]);

        second.remove_unused();
        assert!(names_in(folder.path()).is_empty());
    }

    #[test]
    fn what_the_owner_had_there_is_neither_changed_nor_removed() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path();
        fs::write(folder.join("commondir"), "..").unwrap();
        fs::create_dir(folder.join("hooks")).unwrap();

        start_in(folder).remove_unused();
        assert_eq!(names_in(folder), ["commondir", "hooks"]);
        assert_eq!(fs::read(folder.join("commondir")).unwrap(), b"..");
    }

    #[test]
    fn one_that_the_owner_has_filled_stays_and_loses_the_mark() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path();
        let placeholders = start_in(folder);
        fs::write(folder.join("commondir"), "../\n").unwrap();
        fs::write(folder.join("hooks/pre-commit"), "").unwrap();
        let modes = || ["commondir", "hooks"].map(|name| mode_of(&folder.join(name)));
        let marked = modes();

        placeholders.remove_unused();
        assert_eq!(modes().map(|mode| mode + 0o1000), marked);
    }

    #[test]
    fn a_folder_that_a_group_shares_keeps_its_sticky_bit() {
        let folder = tempfile::tempdir().unwrap();
        let hooks = folder.path().join("hooks");
        fs::create_dir_all(hooks.join("filled")).unwrap();
        fs::set_permissions(&hooks, Permissions::from_mode(0o1770)).unwrap();

        start_in(folder.path()).remove_unused();
        assert_eq!(mode_of(&hooks), 0o1770);
    }

    #[test]
    fn a_failure_is_passed_over_only_if_commands_could_do_no_better() {
        let own_folder = tempfile::tempdir().unwrap();
        let harmless = |kind: ErrorKind| after_failure(kind.into(), own_folder.path()).is_ok();
        assert!(harmless(ErrorKind::AlreadyExists));
        assert!(harmless(ErrorKind::ReadOnlyFilesystem));
        assert!(!harmless(ErrorKind::PermissionDenied));
        assert!(!harmless(ErrorKind::StorageFull));
    }

    #[test]
    fn a_placeholder_that_cannot_be_made_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let placeholder = Placeholder {
            path: folder.path().join("x".repeat(300)),
            text: Some(String::new()),
        };

        let error = Placeholders::default()
            .add_all(&root(), &mut vec![placeholder])
            .unwrap_err();
        assert!(
            error.to_string().contains("xx: File name too long"),
            "{error}"
        );
        assert!(names_in(folder.path()).is_empty());
    }
}
