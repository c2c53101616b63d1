//! The clock that gives files their times.

use crate::sys::fd;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

/// The coarsest file systems count in steps of two seconds.
const LONGEST_TICK: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_micros(250);

/// Nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FileTime(pub(super) i128);

impl FileTime {
    /// The last change of any kind. Unlike the time of modification, no program can set it.
    pub(super) fn changed(metadata: &Metadata) -> Self {
        Self::new(metadata.ctime(), metadata.ctime_nsec())
    }

    pub(super) fn modified(metadata: &Metadata) -> Self {
        Self::new(metadata.mtime(), metadata.mtime_nsec())
    }

    /// Not every file system keeps it.
    pub(super) fn born(metadata: &Metadata) -> Option<Self> {
        let age = metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
        Some(Self(age.as_nanos().try_into().ok()?))
    }

    fn new(seconds: i64, nanoseconds: i64) -> Self {
        Self(i128::from(seconds) * 1_000_000_000 + i128::from(nanoseconds))
    }
}

/// Touches the file until its time advances. So whatever changed before this call has an earlier
/// time than the file, and whatever changes after it has not.
pub(super) fn touch_until_tick(file: &File) -> io::Result<()> {
    let touch = || -> io::Result<FileTime> {
        fd::touch(file)?;
        Ok(FileTime::changed(&file.metadata()?))
    };

    let first = touch()?;
    let deadline = Instant::now() + LONGEST_TICK;
    while touch()? == first {
        if Instant::now() >= deadline {
            return Err(io::Error::other("the file system's clock stands still"));
        }
        thread::sleep(PAUSE);
    }
    Ok(())
}
