//! Gets what was written onto the disk, before a later step relies on it.

use crate::sys::fd;
use std::fs::File;
use std::io;

/// Each sync costs a flush of the disk. Past this many, one of the whole file system is quicker,
/// although it also waits for what other programs have written.
const MOST_SINGLE_SYNCS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Durability {
    EachFile,
    AtTheEnd,
}

impl Durability {
    pub(super) fn for_files(count: usize) -> Self {
        if count <= MOST_SINGLE_SYNCS {
            Self::EachFile
        } else {
            Self::AtTheEnd
        }
    }

    /// Call it for each file and folder that was written.
    pub(super) fn wrote(self, file: &File) -> io::Result<()> {
        match self {
            Self::EachFile => file.sync_all(),
            Self::AtTheEnd => Ok(()),
        }
    }

    /// Call it last, with any open file of the same file system.
    pub(super) fn finish(self, neighbour: &File) -> io::Result<()> {
        match self {
            Self::EachFile => Ok(()),
            Self::AtTheEnd => fd::sync_file_system(neighbour),
        }
    }
}
