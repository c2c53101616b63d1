//! One version of a file, which a running command may still be writing.

use crate::stage::content::are_equal;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// By default it is empty, as the other side of an added or deleted file is.
#[derive(Default)]
pub(super) struct Source {
    file: Option<File>,
    /// Taken once. What the file gains later is never read.
    pub(super) size: u64,
}

impl Source {
    pub(super) fn new(file: File) -> io::Result<Self> {
        Ok(Self {
            size: file.metadata()?.len(),
            file: Some(file),
        })
    }

    /// This reads no holes, so it is quick for any size that costs a command nothing.
    pub(super) fn has_same_bytes_as(&self, other: &Self) -> io::Result<bool> {
        match (&self.file, &other.file) {
            _ if self.size != other.size => Ok(false),
            (Some(one), Some(other)) => are_equal(one, other),
            _ => Ok(true),
        }
    }

    /// The caller bounds the range.
    pub(super) fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let Some(file) = &self.file else {
            return Ok(bytes);
        };

        match file.read_exact_at(&mut bytes, range.start) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(just_changed()),
            result => result.map(|()| bytes),
        }
    }
}

pub(super) fn just_changed() -> io::Error {
    io::Error::other("it has just changed; try again")
}
