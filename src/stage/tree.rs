//! The one way to the files of a workspace or a stage. It follows no link, enters no mount, and
//! opens nothing but ordinary files and folders.
//!
//! Every path here is relative, and starts at the tree's top.

use super::clock::FileTime;
use crate::sys::fd::{self, path_through_proc};
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Under this name a file is written beside its place.
pub(super) const TEMPORARY_NAME: &str = ".agent-socket-tmp";
/// The bits of a mode that are compared and copied.
pub(super) const PERMISSIONS: u32 = 0o777;
/// Every folder that we write gets these, or it could be neither filled nor undone.
pub(super) const OWNERS_RIGHTS: u32 = 0o700;
/// A folder's names are held together, and a command decides how many it has.
const MAX_NAMES: usize = 4_000_000;
/// No path of an error's message is longer.
const MAX_SHOWN_CHARACTERS: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum EntryType {
    File,
    Link,
    Folder,
    Other,
}

/// All that counts of an entry, but for a file's bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Shape {
    #[serde(rename = "type")]
    pub(super) entry_type: EntryType,
    pub(super) mode: u32,
    pub(super) target: Option<PathBuf>,
}

impl Shape {
    pub(super) fn is_folder(&self) -> bool {
        self.entry_type == EntryType::Folder
    }

    pub(super) fn is_file(&self) -> bool {
        self.entry_type == EntryType::File
    }

    /// Whether `found` is this, or what writing this gives.
    pub(super) fn is_met_by(&self, found: &Self) -> bool {
        if self.entry_type != found.entry_type {
            return false;
        }

        match self.entry_type {
            EntryType::File => found.mode == self.mode,
            EntryType::Folder => found.mode == self.mode || found.mode == self.mode | OWNERS_RIGHTS,
            // `Path` would take `a/` and `a/.` for `a`.
            EntryType::Link => self.target_text() == found.target_text(),
            EntryType::Other => false,
        }
    }

    pub(super) fn target_text(&self) -> Option<&OsStr> {
        self.target.as_deref().map(Path::as_os_str)
    }
}

/// What was at a path when we looked.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) shape: Shape,
    pub(super) inode: u64,
    pub(super) changed: FileTime,
    /// When a folder came to this path, as far as its times tell.
    pub(super) arrived: Option<FileTime>,
    /// Whether it is the device by which overlayfs marks a deletion.
    pub(super) is_whiteout: bool,
}

impl Entry {
    fn new(metadata: &Metadata, target: Option<PathBuf>) -> Self {
        let found = metadata.file_type();
        let entry_type = if found.is_file() {
            EntryType::File
        } else if found.is_dir() {
            EntryType::Folder
        } else if found.is_symlink() {
            EntryType::Link
        } else {
            EntryType::Other
        };

        // A new entry in a folder sets both its times. A rename of the folder sets only one.
        let changed = FileTime::changed(metadata);
        let arrived = if changed == FileTime::modified(metadata) {
            FileTime::born(metadata)
        } else {
            Some(changed)
        };

        Self {
            shape: Shape {
                entry_type,
                mode: metadata.mode() & PERMISSIONS,
                target,
            },
            inode: metadata.ino(),
            changed,
            arrived,
            is_whiteout: found.is_char_device() && metadata.rdev() == 0,
        }
    }

    /// Stands for something that is there, and cannot be looked at.
    pub(super) fn unknown() -> Self {
        Self {
            shape: Shape {
                entry_type: EntryType::Other,
                mode: 0,
                target: None,
            },
            inode: 0,
            changed: FileTime(0),
            arrived: None,
            is_whiteout: false,
        }
    }

    pub(super) fn of_open(file: &File) -> io::Result<Self> {
        Ok(Self::new(&file.metadata()?, None))
    }
}

pub(super) fn is_folder(entry: Option<&Entry>) -> bool {
    entry.is_some_and(|entry| entry.shape.is_folder())
}

pub(super) struct Tree {
    top: File,
}

impl Tree {
    /// `top` is absolute, and must have no link in it: one could have been put there since.
    pub(super) fn open(top: &Path) -> io::Result<Self> {
        if top.canonicalize()? != top {
            return Err(io::Error::other("a link is on the way to it"));
        }

        let tree = Self {
            top: fd::locate(top)?,
        };
        tree.open_folder(Path::new(""))?;
        Ok(tree)
    }

    pub(super) fn look(&self, path: &Path) -> io::Result<Option<Entry>> {
        let Some(handle) = self.locate(path)? else {
            return Ok(None);
        };
        let metadata = handle.metadata()?;

        let mut target = None;
        if metadata.is_symlink() {
            target = Some(fd::read_link_itself(&handle)?);
        }
        Ok(Some(Entry::new(&metadata, target)))
    }

    pub(super) fn open_file(&self, path: &Path) -> io::Result<File> {
        self.open_if(path, Metadata::is_file)
    }

    pub(super) fn open_folder(&self, path: &Path) -> io::Result<File> {
        self.open_if(path, Metadata::is_dir)
    }

    /// Opening a pipe or a device could wait or act. So the type is checked on a mere handle, and
    /// that very file is then opened.
    fn open_if(&self, path: &Path, is_wanted: fn(&Metadata) -> bool) -> io::Result<File> {
        let handle = self.locate(path)?.ok_or(ErrorKind::NotFound)?;
        if !is_wanted(&handle.metadata()?) {
            return Err(ErrorKind::NotFound.into());
        }
        fd::open_without_waiting(&path_through_proc(&handle))
    }

    /// The names in a folder, in no order.
    pub(super) fn names(&self, path: &Path) -> io::Result<Vec<OsString>> {
        let folder = self.folder(path)?;

        // With `.`, a folder that can be read but not entered fails here.
        let entries = fs::read_dir(folder.path_of("."))?;
        at_most(MAX_NAMES, entries.map(|entry| Ok(entry?.file_name())))
    }

    pub(super) fn folder(&self, path: &Path) -> io::Result<HeldFolder> {
        let handle = self.locate(path)?.ok_or(ErrorKind::NotFound)?;
        if !handle.metadata()?.is_dir() {
            return Err(ErrorKind::NotADirectory.into());
        }
        Ok(HeldFolder(handle))
    }

    fn locate(&self, path: &Path) -> io::Result<Option<File>> {
        let is_top = path.as_os_str().is_empty();
        fd::locate_beneath(&self.top, if is_top { Path::new(".") } else { path })
    }
}

fn at_most(
    most: usize,
    found: impl Iterator<Item = io::Result<OsString>>,
) -> io::Result<Vec<OsString>> {
    let names: Vec<_> = found.take(most + 1).collect::<io::Result<_>>()?;
    if names.len() > most {
        return Err(io::Error::other(format!("it has over {most} entries")));
    }
    Ok(names)
}

/// A folder that is known by a descriptor, so that no link can be put on the way to it.
pub(super) struct HeldFolder(File);

impl HeldFolder {
    /// A path to one of its names, good while it is held. It is only for calls that do not follow
    /// a link at the end: `rename`, `unlink`, `rmdir`, and those that create exclusively.
    pub(super) fn path_of(&self, name: impl AsRef<Path>) -> PathBuf {
        self.own_path().join(name)
    }

    pub(super) fn subfolder(&self, name: &str) -> io::Result<Self> {
        fd::locate_folder_in(&self.0, name.as_ref()).map(Self)
    }

    pub(super) fn own_path(&self) -> PathBuf {
        path_through_proc(&self.0)
    }
}

/// Whether the error is the entry's own, unlike a lack of descriptors.
pub(super) fn is_out_of_reach(error: &io::Error) -> bool {
    let reasons = [
        ErrorKind::PermissionDenied,
        // The path is longer than Linux allows.
        ErrorKind::InvalidFilename,
        // Something is mounted there.
        ErrorKind::CrossesDevices,
        // Another program has a lease on it.
        ErrorKind::WouldBlock,
        // It was replaced since we looked.
        ErrorKind::NotFound,
        ErrorKind::NotADirectory,
    ];
    reasons.contains(&error.kind())
}

/// The folder above a path, which is empty for the top.
pub(super) fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// A path for an error's message. A command may have chosen it, and it is bound for a terminal.
pub(super) fn shown(path: &Path) -> String {
    let text = path.to_string_lossy();
    text.escape_debug().take(MAX_SHOWN_CHARACTERS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_with_too_many_names_is_not_read_to_its_end() {
        let endless = || std::iter::repeat_with(|| Ok("name".into()));
        assert_eq!(at_most(3, endless().take(3)).unwrap().len(), 3);

        let error = at_most(3, endless()).unwrap_err();
        assert_eq!(error.to_string(), "it has over 3 entries");
    }
}
