//! Reads the journal at a path, and with `--follow` goes on into the file that takes its place.

use crate::cli::printing::output::warn;
use crate::error::{Context, Result};
use crate::journal::{Entry, Reader, Record};
use serde_json::Value;
use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(super) const READ_BUFFER_BYTES: usize = 64 << 10;

pub(super) struct JournalAtPath {
    path: PathBuf,
    /// Shares its position with the reader's.
    file: File,
    reader: Reader<BufReader<File>>,
    /// The file that is at the path by now. It is read once the present one has ended.
    successor: Option<File>,
    latest: Option<Stamp>,
    /// The file may begin with copies of records that have been read.
    may_repeat: bool,
}

struct Stamp {
    seq: u64,
    time: String,
}

impl Stamp {
    fn of(record: &Value) -> Self {
        Self {
            seq: record["seq"].as_u64().unwrap_or_default(),
            time: record["time"].as_str().unwrap_or_default().into(),
        }
    }

    /// The number alone cannot tell, because a new run in a new file counts from 1.
    fn is_covered_by(&self, latest: &Self) -> bool {
        self.seq <= latest.seq && self.time <= latest.time
    }
}

impl JournalAtPath {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).context(cannot_read(path))?;
        Ok(Self {
            path: path.into(),
            reader: reader_of(&file).context(cannot_read(path))?,
            file,
            successor: None,
            latest: None,
            may_repeat: false,
        })
    }

    /// `None` at the end. If it `follows`, there may be more later. It warns of damaged lines.
    pub(super) fn next(&mut self, follows: bool) -> Result<Option<Record>> {
        loop {
            match self.next_entry(follows) {
                Ok(Some(Entry::Record(record))) => return Ok(Some(record)),
                Ok(Some(Entry::Damaged(line))) => warn(format_args!(
                    "line {line} is not a whole record, and was skipped"
                )),
                Ok(None) => return Ok(None),
                Err(error) => return Err(error.during(&cannot_read(&self.path))),
            }
        }
    }

    fn next_entry(&mut self, follows: bool) -> Result<Option<Entry>> {
        if !follows {
            return self.reader.next(follows);
        }

        loop {
            match self.reader.next(follows)? {
                Some(entry) if self.is_repeated(&entry) => {}
                Some(entry) => return Ok(Some(entry)),
                None => {
                    let Some(successor) = self.successor.take() else {
                        self.successor = self.find_successor();
                        return Ok(None);
                    };
                    self.reader = reader_of(&successor)?;
                    self.file = successor;
                    self.may_repeat = true;
                }
            }
        }
    }

    fn is_repeated(&mut self, entry: &Entry) -> bool {
        let Entry::Record(record) = entry else {
            return false;
        };

        let stamp = Stamp::of(record.json());
        if self.may_repeat
            && let Some(latest) = &self.latest
            && stamp.is_covered_by(latest)
        {
            return true;
        }

        self.may_repeat = false;
        self.latest = Some(stamp);
        false
    }

    /// The file at the path, if it is another, or has been truncated.
    fn find_successor(&mut self) -> Option<File> {
        let present = self.path.metadata().ok()?;
        let ours = self.file.metadata().ok()?;

        let is_another = present.dev() != ours.dev() || present.ino() != ours.ino();
        let is_truncated = present.len() < self.file.stream_position().ok()?;
        if present.is_file() && (is_another || is_truncated) {
            return File::open(&self.path).ok();
        }
        None
    }
}

pub(super) fn cannot_read(path: &Path) -> String {
    format!("cannot read the journal {}", path.display())
}

fn reader_of(file: &File) -> io::Result<Reader<BufReader<File>>> {
    let buffered = BufReader::with_capacity(READ_BUFFER_BYTES, file.try_clone()?);
    Ok(Reader::new(buffered))
}
