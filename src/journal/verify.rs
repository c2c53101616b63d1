//! Checks a journal's chain, in one pass and with one line in memory.

use super::chain::{Chain, Head, find_hex};
use super::new_record::MAX_LINE;
use super::reader::check_version;
use crate::error::{Error, ErrorKind, Result};
use crate::stream::{Line, from_json, read_line};
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::fmt;
use std::io::BufRead;

/// Something that an auditor should know of a chain that may be whole.
pub(crate) enum Remark {
    Torn {
        line: u64,
    },
    /// They come before the first link.
    OlderRecords {
        count: u64,
    },
    /// The first record is a link, and is not number 1.
    LateStart {
        seq: u64,
    },
    /// The run whose last record is on this line.
    NoStop {
        line: u64,
    },
    Gap {
        line: u64,
        seq: u64,
        after: u64,
    },
}

/// Returns the head. A chain that is broken, or lacks the anchor, is an `Altered` error.
pub(crate) fn verify(
    mut journal: impl BufRead,
    key: Option<&[u8]>,
    anchor: Option<&str>,
    remark: &mut dyn FnMut(Remark),
) -> Result<String> {
    let mut verifier = Verifier {
        chain: Chain::new(key)?,
        missing_anchor: anchor.map(parse_anchor).transpose()?,
        last: None,
        older_records: 0,
        remark,
    };

    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        match read_line(&mut journal, &mut line, MAX_LINE)? {
            Line::Ended if line.is_empty() => break,
            Line::Ended | Line::Whole => verifier.check(&line, number)?,
            Line::TooLong => {
                return Err(altered(format!("line {number} is too long to be a record")));
            }
        }
    }
    verifier.finish()
}

struct Verifier<'a> {
    chain: Chain,
    /// The anchor, until it has been seen.
    missing_anchor: Option<Head>,
    last: Option<LastLink>,
    older_records: u64,
    remark: &'a mut dyn FnMut(Remark),
}

struct LastLink {
    head: Head,
    line: u64,
    is_stop: bool,
}

/// What is read of a link. The rest is skipped, so it may be nested to any depth.
#[derive(Deserialize)]
struct Envelope {
    v: u64,
    seq: u64,
    #[serde(default, rename = "type")]
    kind: String,
}

impl Verifier<'_> {
    fn check(&mut self, line: &[u8], number: u64) -> Result<()> {
        match find_hex(line.strip_suffix(b"\n").unwrap_or(line)) {
            Some(hex_at) => self.check_link(line, hex_at, number),
            None => self.check_other_line(line, number),
        }
    }

    fn check_link(&mut self, line: &[u8], hex_at: usize, number: u64) -> Result<()> {
        let (before_hex, from_hex) = line.split_at(hex_at);
        self.chain.cover(before_hex);
        let hex = self.chain.take_hex();
        if !from_hex.starts_with(&hex) {
            return Err(self.broken_link(number));
        }
        self.chain.cover(from_hex);

        let Ok(Envelope { v, seq, kind }) = from_json(line) else {
            return Err(altered(format!(
                "line {number} has a hash, and is no record"
            )));
        };
        check_version(v, number)?;
        self.remark_on_order(seq, &kind, number);

        let head = Head { seq, hex };
        self.missing_anchor.take_if(|anchor| *anchor == head);
        self.last = Some(LastLink {
            head,
            line: number,
            is_stop: kind == "stop",
        });
        Ok(())
    }

    fn check_other_line(&mut self, line: &[u8], number: u64) -> Result<()> {
        self.chain.cover(line);

        if !is_whole_object(line) {
            (self.remark)(Remark::Torn { line: number });
        } else if self.last.is_none() {
            self.older_records += 1;
        } else {
            let error = altered(format!("line {number} is a record without a hash"));
            return Err(error.help("it was added by hand, or by a release that has no chain"));
        }
        Ok(())
    }

    fn remark_on_order(&mut self, seq: u64, kind: &str, line: u64) {
        let Some(last) = &self.last else {
            if self.older_records > 0 {
                let count = self.older_records;
                (self.remark)(Remark::OlderRecords { count });
            } else if seq > 1 {
                (self.remark)(Remark::LateStart { seq });
            }
            return;
        };

        if kind == "start" && !last.is_stop {
            (self.remark)(Remark::NoStop { line: last.line });
        }
        let after = last.head.seq;
        if after.checked_add(1) != Some(seq) {
            (self.remark)(Remark::Gap { line, seq, after });
        }
    }

    fn broken_link(&self, number: u64) -> Error {
        let mut cause = format!("the hash on line {number} does not match");
        let first_covered = self.last.as_ref().map_or(1, |last| last.line + 1);
        if first_covered < number {
            cause.push_str(&format!("; it covers all from line {first_covered} on"));
        }

        // Under a wrong key, the first link is the one that fails.
        let help = match (&self.last, self.chain.has_key()) {
            (Some(_), _) => "a record was edited, removed, added or moved there",
            (None, true) => "the journal was altered, or was not written with this key",
            (None, false) => "the journal was altered, or was written with a key",
        };
        altered(cause).help(help)
    }

    fn finish(self) -> Result<String> {
        let Some(last) = self.last else {
            let error = altered("it has no link: no record has a hash");
            return Err(error.help("a release without the chain wrote it, or it was altered"));
        };

        if let Some(anchor) = self.missing_anchor {
            let cause = format!(
                "the anchor {anchor} is not in the chain, which ends with record {} on line {}",
                last.head.seq, last.line
            );
            let help = "the journal was cut or written anew, or the anchor is another file's";
            return Err(altered(cause).help(help));
        }

        if !last.is_stop {
            (self.remark)(Remark::NoStop { line: last.line });
        }
        Ok(last.head.to_string())
    }
}

/// A crash never leaves one. The test is wider than the reader's, so that a forged record cannot
/// pass as torn by being one that only other programs read, such as a deeply nested one.
fn is_whole_object(line: &[u8]) -> bool {
    // Some programs read a text that is not UTF-8, so `from_json` would be too strict.
    line.trim_ascii_start().starts_with(b"{")
        && serde_json::from_str::<IgnoredAny>(&String::from_utf8_lossy(line)).is_ok()
}

fn parse_anchor(text: &str) -> Result<Head> {
    Head::parse(text).ok_or_else(|| {
        Error::invalid(format!("the anchor {text:?} is not a head"))
            .help("a head is SEQ:HEX, with 64 hexadecimal digits in lower case")
    })
}

fn altered(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::Altered, cause)
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Torn { line } => write!(f, "line {line} is torn: it is not a whole record"),
            Self::OlderRecords { count } => write!(
                f,
                "{count} older records have no hash, and could have changed before the first link"
            ),
            Self::LateStart { seq } => write!(
                f,
                "it begins with record {seq}: the earlier ones were rotated away, or removed"
            ),
            Self::NoStop { line } => write!(
                f,
                "no stop record follows line {line}: \
                 that run was cut short, is still going, or has lost its end"
            ),
            Self::Gap { line, seq, after } => write!(
                f,
                "on line {line}, record {seq} follows record {after}, so the journal has been cut"
            ),
        }
    }
}
