//! Reads a journal of any size, one record at a time, while it may still be growing.

use super::{MAX_LINE, VERSION};
use crate::error::{Error, Result};
use crate::stream::{Line, read_line};
use serde_json::Value;
use std::io::BufRead;

pub(crate) enum Entry {
    /// With the line that it was read from.
    Record(Value, Vec<u8>),
    /// A line, by number, that is not a whole record.
    Damaged(u64),
}

pub(crate) struct Reader<R> {
    from: R,
    line: Vec<u8>,
    number: u64,
}

impl<R: BufRead> Reader<R> {
    pub(crate) fn new(from: R) -> Self {
        Self {
            from,
            line: Vec::new(),
            number: 0,
        }
    }

    /// `None` at the end. While the file is `growing`, an unfinished last line waits for its rest.
    pub(crate) fn next(&mut self, growing: bool) -> Result<Option<Entry>> {
        match read_line(&mut self.from, &mut self.line, MAX_LINE)? {
            Line::Ended if growing || self.line.is_empty() => return Ok(None),
            Line::TooLong => {
                return Err(Error::invalid(format!(
                    "line {} is too long to be a record",
                    self.number + 1
                )));
            }
            _ => self.number += 1,
        }
        let line = std::mem::take(&mut self.line);
        let record: Value = crate::stream::from_json(&line).unwrap_or_default();
        match record["v"].as_u64().filter(|_| record["seq"].is_u64()) {
            Some(VERSION) => Ok(Some(Entry::Record(record, line))),
            Some(version) => Err(Error::invalid(format!(
                "line {} has format version {version}, and this release knows {VERSION}",
                self.number
            ))),
            None if self.number == 1 && !line.starts_with(b"{\"v") && line.len() > 3 => {
                Err(Error::invalid("it is not a journal"))
            }
            None => Ok(Some(Entry::Damaged(self.number))),
        }
    }
}
