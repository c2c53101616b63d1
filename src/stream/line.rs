//! Lines of a bounded length, and the JSON on them.

use serde::Deserialize;
use serde::de::Error as _;
use std::io::{self, BufRead, Read};

/// Why [`read_line`] stopped.
#[derive(Debug, PartialEq)]
pub(crate) enum Line {
    Whole,
    /// The input ended first, perhaps after part of a line.
    Ended,
    TooLong,
}

/// The one line reader: appends to `line` until that ends in a newline or holds `max_bytes`.
pub(crate) fn read_line(
    from: &mut dyn BufRead,
    line: &mut Vec<u8>,
    max_bytes: usize,
) -> io::Result<Line> {
    let room = max_bytes.saturating_sub(line.len());
    from.take(room as u64).read_until(b'\n', line)?;

    if line.ends_with(b"\n") {
        Ok(Line::Whole)
    } else if line.len() >= max_bytes {
        Ok(Line::TooLong)
    } else {
        Ok(Line::Ended)
    }
}

/// `serde_json::from_slice`, without a second copy of the parser in the binary.
pub(crate) fn from_json<'a, T: Deserialize<'a>>(line: &'a [u8]) -> serde_json::Result<T> {
    let text = str::from_utf8(line).map_err(serde_json::Error::custom)?;
    serde_json::from_str(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_counts_the_newline_and_what_the_line_held_before() {
        for (input, outcome, expected) in [
            ("bc\nd", Line::Whole, "abc\n"),
            ("bcd\n", Line::TooLong, "abcd"),
            ("bc", Line::Ended, "abc"),
        ] {
            let mut line = b"a".to_vec();
            assert_eq!(
                read_line(&mut input.as_bytes(), &mut line, 4).unwrap(),
                outcome
            );
            assert_eq!(line, expected.as_bytes());
        }
    }
}
