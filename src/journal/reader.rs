//! Reads a journal of any size, one record at a time, while it may still be growing.

use super::new_record::{MAX_LINE, VERSION};
use super::record::Record;
use crate::error::{Error, Result};
use crate::stream::{Line, from_json, read_line};
use serde_json::Value;
use std::io::BufRead;

pub(crate) enum Entry {
    /// Its type may be one that this release does not know.
    Record(Record),
    /// A line, by number, that is not a whole record.
    Damaged(u64),
}

pub(crate) struct Reader<R> {
    from: R,
    /// What has been read of the next line.
    line: Vec<u8>,
    lines_read: u64,
    /// The rest of a line that was too long is still to be passed over.
    is_in_long_line: bool,
}

impl<R: BufRead> Reader<R> {
    pub(crate) fn new(from: R) -> Self {
        Self {
            from,
            line: Vec::new(),
            lines_read: 0,
            is_in_long_line: false,
        }
    }

    /// The source, if nothing has been taken from it.
    pub(super) fn into_unread(self) -> Option<R> {
        (self.lines_read == 0 && self.line.is_empty()).then_some(self.from)
    }

    /// `None` at the end. While the file is `growing`, an unfinished last line waits for its rest.
    pub(crate) fn next(&mut self, growing: bool) -> Result<Option<Entry>> {
        if std::mem::take(&mut self.is_in_long_line) {
            self.from.skip_until(b'\n')?;
        }

        let number = self.lines_read + 1;
        match read_line(&mut self.from, &mut self.line, MAX_LINE)? {
            Line::Ended if growing || self.line.is_empty() => return Ok(None),
            Line::Ended | Line::Whole => {}
            Line::TooLong => {
                self.line = Vec::new();
                self.lines_read = number;
                self.is_in_long_line = true;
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
    if let Some(json) = whole_record(&line) {
        check_version(json["v"].as_u64().unwrap_or_default(), number)?;
        return Ok(Entry::Record(Record::new(json, line)));
    }

    // A first line that is too short to tell may be a torn record.
    let opening = br#"{"v"#;
    let is_something_else = !line.starts_with(opening) && line.len() > opening.len();
    if number == 1 && is_something_else {
        return Err(Error::invalid("it is not a journal"));
    }
    Ok(Entry::Damaged(number))
}

/// The line's fields, if it is a record of any version.
fn whole_record(line: &[u8]) -> Option<Value> {
    let json: Value = from_json(line).ok()?;
    (json["v"].is_u64() && json["seq"].is_u64()).then_some(json)
}

pub(super) fn check_version(version: u64, line: u64) -> Result<()> {
    if version == VERSION {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "line {line} has format version {version}, and this release knows {VERSION}"
    )))
}
