//! The journal's file: append-only, private, with one writer.

use super::VERSION;
use crate::error::{Error, Result};
use crate::sys::fd;
use serde::Deserialize;
use std::fs::{File, Permissions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// How every record begins.
const OPENING: &[u8] = br#"{"v":"#;
const SMALL_RECORD: u64 = 1024;

pub(crate) struct JournalFile {
    file: File,
    sync: bool,
    pub(super) last_seq: u64,
    length: u64,
    reserved: u64,
    /// The last line has no newline yet.
    torn: bool,
}

#[derive(Deserialize)]
struct Numbers {
    v: u64,
    seq: u64,
}

impl JournalFile {
    pub(crate) fn open(path: &Path, sync: bool) -> Result<Self> {
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(Error::invalid("it is not a regular file"));
        }
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::invalid("another server is writing to it")
                .help("give each server a journal of its own"),
            TryLockError::Error(error) => error.into(),
        })?;
        let mut opening = Vec::new();
        (&file)
            .take(OPENING.len() as u64)
            .read_to_end(&mut opening)?;
        if !OPENING.starts_with(
            opening
                .split(|&byte| byte == b'\n')
                .next()
                .unwrap_or_default(),
        ) || opening.starts_with(b"\n")
        {
            return Err(Error::invalid("it holds something that is not a journal")
                .help("name another file"));
        }
        if file.metadata()?.permissions().mode() & 0o077 != 0 {
            file.set_permissions(Permissions::from_mode(0o600))?;
        }
        if sync {
            File::open(std::path::absolute(path)?.parent().unwrap_or(path))?.sync_all()?;
        }
        let length = file.metadata()?.len();
        let torn = line_start(&file, length)? != length;
        Ok(Self {
            last_seq: last_seq(&file, length)?,
            file,
            sync,
            length,
            reserved: 0,
            torn,
        })
    }

    pub(super) fn append(&mut self, mut line: String, spare: usize) -> io::Result<()> {
        if self.torn {
            line.insert(0, '\n');
        }
        let needed = self.length + line.len() as u64 + spare as u64 * SMALL_RECORD;
        if spare > 0 && needed > self.reserved {
            let until = needed.next_multiple_of(4096);
            fd::reserve(&self.file, self.length, until - self.length)?;
            self.reserved = until;
        }
        if let Err(error) = self.file.write_all(line.as_bytes()) {
            self.length = self.file.metadata()?.len();
            self.torn = line_start(&self.file, self.length)? != self.length;
            return Err(error);
        }
        (self.length, self.torn) = (self.length + line.len() as u64, false);
        Ok(())
    }

    /// Waits for the disk, if that was asked for.
    pub(super) fn settle(&self) -> io::Result<()> {
        if self.sync {
            self.file.sync_data()
        } else {
            Ok(())
        }
    }
}

/// The offset just after the last newline before `end`.
fn line_start(file: &File, mut end: u64) -> io::Result<u64> {
    let mut block = [0; 8192];
    while end > 0 {
        let from = end.saturating_sub(block.len() as u64);
        let block = &mut block[..(end - from) as usize];
        file.read_exact_at(block, from)?;
        if let Some(at) = block.iter().rposition(|&byte| byte == b'\n') {
            return Ok(from + at as u64 + 1);
        }
        end = from;
    }
    Ok(0)
}

/// The number of the last whole record. It reads from the end, so a long journal opens at once.
fn last_seq(mut file: &File, mut end: u64) -> Result<u64> {
    while end > 0 {
        let start = line_start(file, end - 1)?;
        file.seek(SeekFrom::Start(start))?;
        match serde_json::from_str(
            &io::read_to_string(file.take((end - start).min(super::MAX_LINE as u64)))
                .unwrap_or_default(),
        ) {
            Ok(Numbers { v: VERSION, seq }) => return Ok(seq),
            Ok(Numbers { v, .. }) => {
                return Err(Error::invalid(format!(
                    "its format is version {v}, and this release knows {VERSION}"
                )));
            }
            Err(_) => end = start,
        }
    }
    Ok(0)
}
