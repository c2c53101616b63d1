//! Making and removing placeholders, which several sandboxes may be using at once.
//!
//! Removing one would free its path in every sandbox that guards it. So each sandbox holds a shared
//! lock on the placeholder's folder, and only the last to end removes what is there.

use crate::plan::Placeholder;
use crate::sys::{self, rights};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// The sticky bit marks a placeholder as ours, even to a sandbox that starts after a power cut.
const STICKY: u32 = 0o1000;
const FOLDER_MODE: u32 = 0o1755;
const FILE_MODE: u32 = 0o1644;
/// No placeholder's text is longer, so a longer file holds something of the owner's.
const MAX_TEXT_BYTES: u64 = 3;

#[derive(Default)]
pub(super) struct Placeholders {
    folders: BTreeMap<PathBuf, LockedFolder>,
}

struct LockedFolder {
    lock: File,
    /// The paths in it that this sandbox needs, whoever made them.
    paths: Vec<PathBuf>,
}

impl Placeholders {
    /// Sees to it that something is at the path, unless no command could put anything there.
    pub(super) fn add(&mut self, placeholder: &Placeholder) -> io::Result<()> {
        let path = &placeholder.path;
        let folder = path.parent().unwrap_or(path);
        self.lock(folder)?.paths.push(path.clone());
        if path.symlink_metadata().is_ok() {
            return Ok(());
        }

        let created = match &placeholder.text {
            Some(text) => create_file(folder, path, text),
            None => DirBuilder::new().mode(FOLDER_MODE).create(path),
        };
        match created {
            Err(error) if is_harmless(&error, folder)? => Ok(()),
            created => created,
        }
    }

    fn lock(&mut self, folder: &Path) -> io::Result<&mut LockedFolder> {
        match self.folders.entry(folder.to_owned()) {
            Entry::Occupied(locked) => Ok(locked.into_mut()),
            Entry::Vacant(slot) => {
                let lock = File::open(folder)?;
                lock.lock_shared()?;
                Ok(slot.insert(LockedFolder {
                    lock,
                    paths: Vec::new(),
                }))
            }
        }
    }

    /// Removes the placeholders of each folder that no other sandbox uses.
    pub(super) fn remove_unused(&self) {
        for folder in self.folders.values() {
            let is_last_user = folder.lock.try_lock().is_ok();
            if !is_last_user {
                continue;
            }
            for path in &folder.paths {
                remove_if_ours(path);
            }
        }
    }
}

/// The file is linked into place, so that the owner's git never finds it half written.
fn create_file(folder: &Path, path: &Path, text: &str) -> io::Result<()> {
    let draft = folder.join(format!(".agent-socket-{}", sys::random()?));
    let linked = write_and_link(&draft, path, text);
    let _ = fs::remove_file(draft);
    linked
}

fn write_and_link(draft: &Path, path: &Path, text: &str) -> io::Result<()> {
    fs::write(draft, text)?;
    fs::set_permissions(draft, Permissions::from_mode(FILE_MODE))?;
    fs::hard_link(draft, path)
}

/// Whether the path is safe although we could not make its placeholder in `folder`.
fn is_harmless(error: &io::Error, folder: &Path) -> io::Result<bool> {
    match error.kind() {
        // Another sandbox was quicker.
        ErrorKind::AlreadyExists => Ok(true),
        // Commands cannot write there either.
        ErrorKind::ReadOnlyFilesystem => Ok(true),
        // Nor can they write a folder of someone else's. One of our own they could chmod.
        ErrorKind::PermissionDenied => Ok(folder.metadata()?.uid() != rights::uid()),
        _ => Ok(false),
    }
}

/// One that the owner has filled meanwhile stays.
fn remove_if_ours(path: &Path) {
    let Ok(metadata) = path.symlink_metadata() else {
        return;
    };
    let is_marked = metadata.mode() & STICKY != 0;
    if !is_marked {
        return;
    }

    if metadata.is_dir() {
        // This fails unless it is empty.
        let _ = fs::remove_dir(path);
    } else if metadata.len() <= MAX_TEXT_BYTES {
        let _ = fs::remove_file(path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What one sandbox does: it asks for the file `commondir` and the folder `hooks`.
    fn start_in(folder: &Path) -> Placeholders {
        let mut placeholders = Placeholders::default();
        for (name, text) in [("commondir", Some("./\n")), ("hooks", None)] {
            let placeholder = Placeholder {
                path: folder.join(name),
                text: text.map(String::from),
            };
            placeholders.add(&placeholder).unwrap();
        }
        placeholders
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
    fn one_that_the_owner_has_filled_stays() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path();
        let placeholders = start_in(folder);
        fs::write(folder.join("commondir"), "../\n").unwrap();
        fs::write(folder.join("hooks/pre-commit"), "").unwrap();

        placeholders.remove_unused();
        assert_eq!(names_in(folder), ["commondir", "hooks"]);
    }

    #[test]
    fn a_failure_is_passed_over_only_if_commands_could_do_no_better() {
        let own_folder = tempfile::tempdir().unwrap();
        let harmless = |kind: ErrorKind| is_harmless(&kind.into(), own_folder.path()).unwrap();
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

        let error = Placeholders::default().add(&placeholder).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidFilename);
        assert!(names_in(folder.path()).is_empty());
    }
}
