//! A file that a program on the host is made of, as it was when the program was secured.
//!
//! When the owner replaces a guarded file or its folder, commands can swap it until the next check.
//! That check cannot tell whose the new file is. So only the known file may ever run.
//!
//! Equal bytes would not make a new file safe. A command that opened it before it was frozen, even
//! only to read, can open it again through `/proc` and write it after any comparison.
//!
//! Nor is an edit in place safe. A hard link can come, be written through, and go between two
//! checks, and that leaves the same traces as the owner's edit.

use crate::error::{Error, ErrorKind, Result};
use crate::sys::fd;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const BY_WHOM: &str = "since the start, and commands may have done that";
const EDIT_OR_LINK: &str = " (your own edit cannot be told from a write through a hard link)";

#[derive(Clone)]
pub(crate) struct KnownFile {
    path: PathBuf,
    known_by: KnownBy,
}

#[derive(Clone)]
enum KnownBy {
    /// Where the path leads, free of links.
    Place(PathBuf),
    Descriptor {
        /// Holding it keeps its number from reuse.
        file: Arc<File>,
        /// `None` for a folder, whose time says nothing of the files in it.
        changed_at: Option<ChangeTime>,
    },
}

/// The kernel sets it at every write and every new link, and no program can set it back.
#[derive(Clone, Copy, PartialEq)]
struct ChangeTime {
    seconds: i64,
    nanoseconds: i64,
}

impl ChangeTime {
    fn of(metadata: &Metadata) -> Self {
        Self {
            seconds: metadata.ctime(),
            nanoseconds: metadata.ctime_nsec(),
        }
    }
}

enum Change {
    Replaced,
    /// In place, or it got another name by which it could be.
    Written,
}

impl KnownFile {
    /// For a file in a folder that commands can write.
    pub(crate) fn by_descriptor(path: &Path) -> io::Result<Self> {
        let file = fd::locate(path)?;
        let metadata = file.metadata()?;

        let mut changed_at = None;
        if metadata.is_file() {
            changed_at = Some(ChangeTime::of(&metadata));
        }
        Ok(Self {
            path: path.into(),
            known_by: KnownBy::Descriptor {
                file: Arc::new(file),
                changed_at,
            },
        })
    }

    /// For a file that commands cannot write, behind a link that they could swap. The owner may
    /// upgrade such a file.
    pub(crate) fn by_place(path: &Path) -> io::Result<Self> {
        Ok(Self {
            path: path.into(),
            known_by: KnownBy::Place(path.canonicalize()?),
        })
    }

    /// Denies the call unless the path still leads to the known file.
    pub(super) fn check(&self) -> Result<()> {
        let cause = match self.change() {
            Ok(None) => return Ok(()),
            Ok(Some(Change::Replaced)) => format!("it was replaced {BY_WHOM}"),
            Ok(Some(Change::Written)) => format!("it has changed {BY_WHOM}{EDIT_OR_LINK}"),
            Err(error) => error.to_string(),
        };

        let message = format!("cannot run {}: {cause}", self.path.display());
        Err(Error::new(ErrorKind::Denied, message).help("check the file, and start again"))
    }

    fn change(&self) -> io::Result<Option<Change>> {
        match &self.known_by {
            KnownBy::Place(place) => {
                if self.path.canonicalize()? != *place {
                    return Ok(Some(Change::Replaced));
                }
            }
            KnownBy::Descriptor { file, changed_at } => {
                let known = file.metadata()?;
                let present = self.path.metadata()?;

                let is_the_same = known.dev() == present.dev() && known.ino() == present.ino();
                if !is_the_same {
                    return Ok(Some(Change::Replaced));
                }
                if changed_at.is_some_and(|time| time != ChangeTime::of(&present)) {
                    return Ok(Some(Change::Written));
                }
            }
        }
        Ok(None)
    }
}
