//! Picks a command's output from a stream that also carries the transport's own.

use crate::stream::{Capture, Finder};
use std::io::{self, Write};

const MAX_PREAMBLE_BYTES: usize = 4096;
/// Room for an exit code and its newline.
const MAX_TRAILER_BYTES: usize = 16;

/// Before the marks, between them, or after them.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Preamble,
    Output,
    Trailer,
}

/// Passes on what comes between two marks.
pub(super) struct MarkedStream<'a> {
    mark: Finder<'a>,
    position: Position,
    /// What came before the marks: banners, or the transport's complaints.
    preamble: Capture,
    output: &'a mut dyn Write,
    /// The start of what came after the marks. On stdout, that is the exit code.
    trailer: Vec<u8>,
}

impl<'a> MarkedStream<'a> {
    pub(super) fn new(mark: &'a str, output: &'a mut dyn Write) -> Self {
        Self {
            mark: Finder::new(mark.as_bytes()),
            position: Position::Preamble,
            preamble: Capture::new(MAX_PREAMBLE_BYTES),
            output,
            trailer: Vec::new(),
        }
    }

    /// Takes the stream's next bytes.
    pub(super) fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.mark.push(bytes);

        if self.position == Position::Preamble {
            let piece = self.mark.next_piece();
            self.preamble.write_all(&piece.bytes)?;
            if piece.ends_at_match {
                self.position = Position::Output;
            }
        }

        if self.position == Position::Output {
            let piece = self.mark.next_piece();
            self.output.write_all(&piece.bytes)?;
            if piece.ends_at_match {
                self.position = Position::Trailer;
            }
        }

        if self.position == Position::Trailer {
            self.trailer.extend(self.mark.take_held());
            self.trailer.truncate(MAX_TRAILER_BYTES);
        }
        Ok(())
    }

    pub(super) fn has_started(&self) -> bool {
        self.position != Position::Preamble
    }

    pub(super) fn has_ended(&self) -> bool {
        self.position == Position::Trailer
    }

    /// The number after the second mark, once its line is whole.
    pub(super) fn exit_code(&self) -> Option<i32> {
        let end = self.trailer.iter().position(|&byte| byte == b'\n')?;
        let digits = str::from_utf8(&self.trailer[..end]).ok()?;
        digits.parse().ok()
    }

    pub(super) fn into_preamble(self) -> String {
        self.preamble.into_text()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_three_parts_are_told_apart_however_the_stream_is_cut() {
        let whole = b"banner\n=M=out=put\n=M=137\nlate=M=";
        for step in 1..=whole.len() {
            let mut output = Vec::new();
            let mut stream = MarkedStream::new("=M=", &mut output);
            for chunk in whole.chunks(step) {
                stream.push(chunk).unwrap();
            }

            assert_eq!(stream.exit_code(), Some(137));
            assert_eq!(stream.into_preamble(), "banner\n");
            assert_eq!(output, b"out=put\n");
        }
    }

    #[test]
    fn an_exit_code_counts_only_after_both_marks_and_with_its_newline() {
        let mut output = io::sink();
        let mut stream = MarkedStream::new("=M=", &mut output);
        assert!(!stream.has_started());

        stream.push(b"=M=7\n").unwrap();
        assert!(stream.has_started());
        assert!(!stream.has_ended());
        assert_eq!(stream.exit_code(), None);

        stream.push(b"=M=1").unwrap();
        assert!(stream.has_ended());
        assert_eq!(stream.exit_code(), None);

        stream.push(b"2\n").unwrap();
        assert_eq!(stream.exit_code(), Some(12));
    }
}
