//! The journal that nobody has asked for. If it fails, the run goes on without it.

use std::fs::File;
use std::io::{self, Write};

pub(super) struct JournalCopy {
    /// It gets nothing after a failure, so what it has is a start of the journal.
    file: Option<File>,
    sync: bool,
    warn: fn(String),
}

impl JournalCopy {
    pub(super) fn new(file: File, sync: bool, warn: fn(String)) -> io::Result<Self> {
        // As every journal's writer does, so that no other host is given this file.
        file.try_lock()?;
        Ok(Self {
            file: Some(file),
            sync,
            warn,
        })
    }

    pub(super) fn append(&mut self, line: &[u8]) {
        if let Err(error) = self.write(line) {
            self.file = None;
            (self.warn)(format!("the run goes on without its journal: {error}"));
        }
    }

    fn write(&mut self, line: &[u8]) -> io::Result<()> {
        let Some(file) = &mut self.file else {
            return Ok(());
        };

        file.write_all(line)?;
        if self.sync {
            file.sync_data()?;
        }
        Ok(())
    }
}
