//! The empty file and the empty folder that cover what is hidden. Nobody may read either.

use super::internal_dir::{FILE_MASK, FOLDER_MASK};
use crate::sys::fd::{self, FileId, Status};
use crate::sys::mount::Tree;
use std::fs::File;
use std::io;
use std::path::Path;

pub(super) struct Masks {
    file: Mask,
    folder: Mask,
}

struct Mask {
    handle: File,
    id: FileId,
}

impl Mask {
    fn open(path: &str) -> io::Result<Self> {
        let handle = fd::locate(Path::new(path))?;
        let id = Status::of(&handle)?.identity.file;
        Ok(Self { handle, id })
    }
}

impl Masks {
    /// Their mount must be read-only by now, since each copy inherits that.
    pub(super) fn open() -> io::Result<Self> {
        let masks = Self {
            file: Mask::open(FILE_MASK)?,
            folder: Mask::open(FOLDER_MASK)?,
        };

        if !fd::is_read_only(&masks.file.handle)? {
            return Err(io::Error::other("they can be written"));
        }
        Ok(masks)
    }

    pub(super) fn is_one(&self, status: &Status) -> bool {
        [self.file.id, self.folder.id].contains(&status.identity.file)
    }

    pub(super) fn cover(&self, target: &File, status: &Status) -> io::Result<()> {
        let mask = if status.is_folder() {
            &self.folder
        } else {
            &self.file
        };
        Tree::copy_of(&mask.handle)?.attach_onto(target)
    }
}
