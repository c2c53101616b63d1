//! The journal that nobody has asked for. If it fails, the run goes on without it.

use std::fs::File;
use std::io::{self, Write};

const MAX_MIB: usize = 64;

pub(super) struct JournalCopy {
    /// It gets nothing after a failure, so what it has is a start of the journal.
    file: Option<File>,
    bytes_left: usize,
    sync: bool,
    warn: fn(String),
}

impl JournalCopy {
    pub(super) fn new(file: File, sync: bool, warn: fn(String)) -> io::Result<Self> {
        // As every journal's writer does, so that no other host is given this file.
        file.try_lock()?;
        Ok(Self {
            file: Some(file),
            bytes_left: MAX_MIB << 20,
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

        let Some(bytes_left) = self.bytes_left.checked_sub(line.len()) else {
            return Err(io::Error::other(format!(
                "it is full at {MAX_MIB} MiB; one that --journal names has no bound"
            )));
        };
        self.bytes_left = bytes_left;

        file.write_all(line)?;
        if self.sync {
            file.sync_data()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicUsize, Ordering};

    #[test]
    fn it_ends_with_the_last_line_that_fits_and_warns_once() {
        static WARNINGS: AtomicUsize = AtomicUsize::new(0);
        let warn = |warning: String| {
            assert!(warning.contains("64 MiB"), "{warning}");
            WARNINGS.fetch_add(1, Ordering::Relaxed);
        };
        let file = tempfile::tempfile().unwrap();
        let mut copy = JournalCopy::new(file.try_clone().unwrap(), false, warn).unwrap();

        let line = vec![b'a'; 10 << 20];
        for _ in 0..8 {
            copy.append(&line);
        }
        copy.append(b"short");

        assert_eq!(file.metadata().unwrap().len(), 60 << 20);
        assert_eq!(WARNINGS.load(Ordering::Relaxed), 1);
    }
}
