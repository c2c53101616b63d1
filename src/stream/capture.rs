//! Output of any length in bounded memory: the head, the tail, and a count of what lay between.

use super::memory::reserve_mapped;
use std::io::{self, Write};

/// How much of a program's stdout, and of its stderr, is kept unless the owner says otherwise.
pub(crate) const DEFAULT_OUTPUT_BYTES: [usize; 2] = [8 << 20, 2 << 20];

/// Leaves each half room for whole characters.
const MIN_LIMIT: usize = 16;
const MAX_CHARACTER_BYTES: usize = 4;

pub(crate) struct Capture {
    /// Once it holds `limit` bytes, its second half is a ring that holds the tail.
    bytes: Vec<u8>,
    limit: usize,
    total: u64,
}

impl Capture {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            bytes: Vec::new(),
            limit: limit.max(MIN_LIMIT),
            total: 0,
        }
    }

    /// How many bytes were written, kept or not.
    pub(crate) fn total(&self) -> u64 {
        self.total
    }

    /// What was kept, with a note in place of what was not. Bytes that are not UTF-8 become U+FFFD.
    pub(crate) fn into_text(mut self) -> String {
        if self.overflow() > 0 {
            self.unwind_ring();
            self.insert_note();
        }

        match String::from_utf8(self.bytes) {
            Ok(text) => text,
            Err(error) => replace_invalid(error.as_bytes()),
        }
    }

    /// How many bytes have been overwritten.
    fn overflow(&self) -> u64 {
        self.total.saturating_sub(self.limit as u64)
    }

    fn ring_start(&self) -> usize {
        self.limit / 2
    }

    /// Where the ring's oldest byte is, and its next one goes, counted from its start.
    fn ring_cursor(&self) -> usize {
        let ring_length = self.limit - self.ring_start();
        (self.overflow() % ring_length as u64) as usize
    }

    fn unwind_ring(&mut self) {
        let start = self.ring_start();
        let cursor = self.ring_cursor();
        self.bytes[start..].rotate_left(cursor);
    }

    /// Puts the note between the head and the tail, in place of the characters that the cut split.
    fn insert_note(&mut self) {
        let cut = self.ring_start();
        let starts_character = |at: &usize| !is_continuation(self.bytes[*at]);

        // The head's last character goes whether it is whole or not.
        let head_end = (cut - MAX_CHARACTER_BYTES..cut)
            .rfind(starts_character)
            .unwrap_or(cut);
        let tail_start = (cut..cut + MAX_CHARACTER_BYTES)
            .find(starts_character)
            .unwrap_or(cut);

        let missing = self.overflow() + (tail_start - head_end) as u64;
        let note = format!("\n[agent-socket: {missing} bytes cut here]\n");
        self.bytes.splice(head_end..tail_start, note.into_bytes());
    }

    /// Returns how many of the bytes fitted under the limit.
    fn append(&mut self, bytes: &[u8]) -> usize {
        let count = bytes.len().min(self.limit - self.bytes.len());
        reserve_mapped(&mut self.bytes);
        self.bytes.extend_from_slice(&bytes[..count]);
        count
    }

    /// Returns how many of the bytes fitted before the ring's end.
    fn overwrite_oldest(&mut self, bytes: &[u8]) -> usize {
        let at = self.ring_start() + self.ring_cursor();
        let count = bytes.len().min(self.limit - at);
        self.bytes[at..at + count].copy_from_slice(&bytes[..count]);
        count
    }
}

impl Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = if self.bytes.len() < self.limit {
            self.append(bytes)
        } else {
            self.overwrite_oldest(bytes)
        };

        self.total += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether UTF-8 has this byte only after the first of a character.
fn is_continuation(byte: u8) -> bool {
    byte & 0b1100_0000 == 0b1000_0000
}

/// `String::from_utf8_lossy`, in memory that goes back to the system.
fn replace_invalid(bytes: &[u8]) -> String {
    let mut text = Vec::new();
    for chunk in bytes.utf8_chunks() {
        reserve_mapped(&mut text);
        text.extend(chunk.valid().as_bytes());
        if !chunk.invalid().is_empty() {
            text.extend("\u{FFFD}".as_bytes());
        }
    }
    String::from_utf8(text).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn bytes_that_are_not_utf_8_are_replaced() {
        let mut capture = Capture::new(100);
        capture.write_all(b"a\xffb").unwrap();
        assert_eq!(capture.into_text(), "a\u{FFFD}b");
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn keeps_a_whole_head_and_tail_and_counts_the_rest(
            text in "[a-z€é😀]{0,200}",
            limit in 16..200usize,
            step in 1..50usize,
        ) {
            let mut capture = Capture::new(limit);
            for chunk in text.as_bytes().chunks(step) {
                capture.write_all(chunk).unwrap();
            }
            let kept = capture.into_text();

            let lines: Vec<_> = kept.split('\n').collect();
            if let [head, note, tail] = lines[..] {
                prop_assert!(text.len() > limit);
                prop_assert!(text.starts_with(head));
                prop_assert!(text.ends_with(tail));

                let kept_bytes = head.len() + tail.len();
                let missing = text.len() - kept_bytes;
                prop_assert!(kept_bytes + 2 * MAX_CHARACTER_BYTES >= limit);
                prop_assert_eq!(note, format!("[agent-socket: {missing} bytes cut here]"));
            } else {
                prop_assert!(text.len() <= limit);
                prop_assert_eq!(&kept, &text);
            }
        }
    }
}
