//! The id of a commit, which is safe as an argument, in a shell line and on a terminal.

use crate::error::{Error, Result};

/// Of SHA-1 and of SHA-256.
const DIGITS: [usize; 2] = [40, 64];

#[derive(Clone, Debug, PartialEq)]
pub(in crate::stage) struct CommitId(String);

impl CommitId {
    /// The one line that `git rev-parse` prints.
    pub(super) fn printed(line: &[u8]) -> Result<Self> {
        let id = line.strip_suffix(b"\n").and_then(Self::parse);
        id.ok_or_else(|| Error::io("git printed something other than a commit's id"))
    }

    /// A field of `stage.json`.
    pub(in crate::stage) fn stored(field: Option<String>) -> Result<Option<Self>> {
        let damaged = || Error::io("stage.json has something other than a commit's id");
        let parse = |text: String| Self::parse(text.as_bytes()).ok_or_else(damaged);
        field.map(parse).transpose()
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let is_digit = |byte: &u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        let is_id = DIGITS.contains(&text.len()) && text.iter().all(is_digit);
        is_id.then(|| Self(String::from_utf8_lossy(text).into()))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<CommitId> for String {
    fn from(id: CommitId) -> Self {
        id.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_id_on_one_line_is_taken() {
        let id = "a1".repeat(20);
        for good in [format!("{id}\n"), "f".repeat(64) + "\n"] {
            let taken = CommitId::printed(good.as_bytes()).unwrap();
            assert_eq!(taken.as_str(), good.trim());
        }

        let option = format!("--{}\n", &id[2..]);
        for bad in ["HEAD\n", "a1a1\n", &id, &option, &format!("{id}\n{id}\n")] {
            assert!(CommitId::printed(bad.as_bytes()).is_err(), "{bad}");
        }
    }
}
