//! Finds a text in a stream, however the stream is cut into pieces.

use std::mem;

pub(crate) struct Finder<'a> {
    wanted: &'a [u8],
    /// What has come and has not been handed on.
    held: Vec<u8>,
}

/// A stretch of the stream that holds no part of a match.
pub(crate) struct Piece {
    pub(crate) bytes: Vec<u8>,
    /// Whether the wanted text came next. If not, there is no other piece until more is pushed.
    pub(crate) ends_at_match: bool,
}

impl<'a> Finder<'a> {
    /// `wanted` is not empty.
    pub(crate) fn new(wanted: &'a [u8]) -> Self {
        Self {
            wanted,
            held: Vec::new(),
        }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.held.extend_from_slice(bytes);
    }

    /// Hands on what comes before the text, and drops the text itself. What may yet turn out to be
    /// its start is held back.
    pub(crate) fn next_piece(&mut self) -> Piece {
        let length = self.held.len();
        let start = (0..length)
            .find(|&at| self.may_match_at(at))
            .unwrap_or(length);

        let rest = self.held.split_off(start);
        let bytes = mem::replace(&mut self.held, rest);

        let ends_at_match = self.held.starts_with(self.wanted);
        if ends_at_match {
            self.held.drain(..self.wanted.len());
        }
        Piece {
            bytes,
            ends_at_match,
        }
    }

    /// Gives up the search in what is held, as at the stream's end.
    pub(crate) fn take_held(&mut self) -> Vec<u8> {
        mem::take(&mut self.held)
    }

    /// Whether the text starts here, as far as the bytes so far can tell.
    fn may_match_at(&self, at: usize) -> bool {
        let mut pairs = self.held[at..].iter().zip(self.wanted);
        pairs.all(|(byte, wanted)| byte == wanted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn finds_what_a_search_of_the_whole_finds(
            text in "[ab]{0,30}",
            wanted in "[ab]{1,4}",
            step in 1..6usize,
        ) {
            let mut finder = Finder::new(wanted.as_bytes());
            let mut seen = Vec::new();

            for chunk in text.as_bytes().chunks(step) {
                finder.push(chunk);
                loop {
                    let piece = finder.next_piece();
                    seen.extend(piece.bytes);
                    if !piece.ends_at_match {
                        break;
                    }
                    seen.push(b'!');
                }
            }
            seen.extend(finder.take_held());

            prop_assert_eq!(seen, text.replace(&wanted, "!").into_bytes());
        }
    }
}
