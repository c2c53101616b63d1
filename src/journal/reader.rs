//! Reads a journal of any size, one record at a time, while it may still be growing.

use super::record::{MAX_LINE, VERSION};
use crate::error::{Error, Result};
use crate::stream::{Line, from_json, read_line};
use serde_json::Value;
use std::io::BufRead;

pub(crate) enum Entry {
    /// With the line that it was read from. Its type may be one that this release does not know.
    Record(Value, Vec<u8>),
    /// A line, by number, that is not a whole record.
    Damaged(u64),
}

pub(crate) struct Reader<R> {
    from: R,
    /// What has been read of the next line.
    line: Vec<u8>,
    lines_read: u64,
}

impl<R: BufRead> Reader<R> {
    pub(crate) fn new(from: R) -> Self {
        Self {
            from,
            line: Vec::new(),
            lines_read: 0,
        }
    }

    /// `None` at the end. While the file is `growing`, an unfinished last line waits for its rest.
    pub(crate) fn next(&mut self, growing: bool) -> Result<Option<Entry>> {
        let number = self.lines_read + 1;
        match read_line(&mut self.from, &mut self.line, MAX_LINE)? {
            Line::Ended if growing || self.line.is_empty() => return Ok(None),
            Line::Ended | Line::Whole => {}
            Line::TooLong => {
                return Err(Error::invalid(format!(
                    "line {number} is too long to be a record"
                )));
            }
        }

        self.lines_read = number;
        parse(std::mem::take(&mut self.line), number).map(Some)
    }
}

fn parse(line: Vec<u8>, number: u64) -> Result<Entry> {
    let record: Value = from_json(&line).unwrap_or_default();

    if let Some(version) = record["v"].as_u64()
        && record["seq"].is_u64()
    {
        if version != VERSION {
            return Err(Error::invalid(format!(
                "line {number} has format version {version}, and this release knows {VERSION}"
            )));
        }
        return Ok(Entry::Record(record, line));
    }

    // A first line that is too short to tell may be a torn record.
    let opening = br#"{"v"#;
    let is_something_else = !line.starts_with(opening) && line.len() > opening.len();
    if number == 1 && is_something_else {
        return Err(Error::invalid("it is not a journal"));
    }
    Ok(Entry::Damaged(number))
}
