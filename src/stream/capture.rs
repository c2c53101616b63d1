//! Output of any length in bounded memory: the head, the tail, and a count of what lay between.

use std::io::{self, Write};

pub(crate) struct Capture {
    /// Once full, its second half is a ring that holds the tail.
    bytes: Vec<u8>,
    limit: usize,
    total: u64,
}

impl Capture {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            bytes: Vec::new(),
            limit: limit.max(16),
            total: 0,
        }
    }

    /// How many bytes were written, kept or not.
    pub(crate) fn total(&self) -> u64 {
        self.total
    }

    /// Where in the ring the next byte goes.
    fn cursor(&self) -> usize {
        (self.total.saturating_sub(self.limit as u64) % (self.limit - self.limit / 2) as u64)
            as usize
    }

    /// What was kept, with a note in place of what was not. Bytes that are not UTF-8 become U+FFFD.
    pub(crate) fn into_text(mut self) -> String {
        if self.total > self.limit as u64 {
            let (half, cursor) = (self.limit / 2, self.cursor());
            self.bytes[half..].rotate_left(cursor);
            let continues = |at: usize| self.bytes[at] & 0xC0 == 0x80;
            // The head's last character goes whether it is whole or not.
            let from = (half - 4..half)
                .rev()
                .find(|&at| !continues(at))
                .unwrap_or(half);
            let to = (half..half + 4).find(|&at| !continues(at)).unwrap_or(half);
            let missing = self.total - (self.limit - (to - from)) as u64;
            self.bytes.splice(
                from..to,
                format!("\n[agent-socket: {missing} bytes cut here]\n").into_bytes(),
            );
        }
        String::from_utf8(self.bytes).unwrap_or_else(|error| {
            let mut text = Vec::new();
            for chunk in error.as_bytes().utf8_chunks() {
                reserve_mapped(&mut text);
                text.extend(chunk.valid().as_bytes());
                text.extend(
                    if chunk.invalid().is_empty() {
                        ""
                    } else {
                        "\u{FFFD}"
                    }
                    .as_bytes(),
                );
            }
            String::from_utf8(text).unwrap_or_default()
        })
    }
}

/// Gives a buffer that has grown large memory that goes back to the system when it is freed. glibc
/// keeps freed blocks of up to 32 MiB; a larger one is mapped, and costs only the pages touched.
pub(crate) fn reserve_mapped(buffer: &mut Vec<u8>) {
    if buffer.len() >= 32 << 10 {
        let _ = buffer.try_reserve_exact((33usize << 20).saturating_sub(buffer.len()));
    }
}

impl Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = if self.bytes.len() < self.limit {
            let count = bytes.len().min(self.limit - self.bytes.len());
            reserve_mapped(&mut self.bytes);
            self.bytes.extend_from_slice(&bytes[..count]);
            count
        } else {
            let at = self.limit / 2 + self.cursor();
            let count = bytes.len().min(self.limit - at);
            self.bytes[at..at + count].copy_from_slice(&bytes[..count]);
            count
        };
        self.total += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn keeps_a_whole_head_and_tail_and_counts_the_rest(text in "[a-z€é😀]{0,200}", limit in 16..200usize, step in 1..50usize) {
            let mut capture = Capture::new(limit);
            text.as_bytes().chunks(step).for_each(|chunk| capture.write_all(chunk).unwrap());
            let kept = capture.into_text();
            match kept.split('\n').collect::<Vec<_>>()[..] {
                [head, note, tail] => {
                    prop_assert!(text.starts_with(head) && text.ends_with(tail) && head.len() + tail.len() + 8 >= limit);
                    prop_assert_eq!(note, format!("[agent-socket: {} bytes cut here]", text.len() - head.len() - tail.len()));
                }
                _ => prop_assert!(kept == text && text.len() <= limit),
            }
        }
    }
}
