//! Puts one line in place of the hunks of each binary file in a patch.

use std::io::{self, Write};

/// A file is binary if its hunks have a NUL this early. Git looks as far into a file.
const TELLING_BYTES: usize = 8000;
const IN_THEIR_PLACE: &[u8] = b"Binary file, not shown; `--patch | cat -v` shows its bytes\n";

pub(super) struct WithoutBinaries<'a> {
    out: &'a mut dyn Write,
    part: Part,
    is_at_line_start: bool,
}

/// Where in a file's section the patch is.
enum Part {
    Header,
    /// The start of the hunks, which is held back.
    Undecided(Vec<u8>),
    Text,
    Binary,
}

impl<'a> WithoutBinaries<'a> {
    pub(super) fn new(out: &'a mut dyn Write) -> Self {
        Self {
            out,
            part: Part::Header,
            is_at_line_start: true,
        }
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.go_on_to(Part::Header)
    }

    /// What is still held has had no NUL.
    fn go_on_to(&mut self, next: Part) -> io::Result<()> {
        match std::mem::replace(&mut self.part, next) {
            Part::Undecided(held) => self.out.write_all(&held),
            _ => Ok(()),
        }
    }

    /// `piece` is of one line.
    fn take(&mut self, piece: &[u8]) -> io::Result<()> {
        // Every line of a file has a mark in front, so no file can begin a section.
        match (piece.first().filter(|_| self.is_at_line_start), &self.part) {
            (Some(b'd'), _) => self.go_on_to(Part::Header)?,
            (Some(b'@'), Part::Header) => self.part = Part::Undecided(Vec::new()),
            _ => {}
        }
        self.is_at_line_start = piece.ends_with(b"\n");

        let held = match &mut self.part {
            Part::Header | Part::Text => return self.out.write_all(piece),
            Part::Binary => return Ok(()),
            Part::Undecided(held) => held,
        };

        let (early, late) = piece.split_at(piece.len().min(TELLING_BYTES - held.len()));
        if early.contains(&0) {
            self.part = Part::Binary;
            return self.out.write_all(IN_THEIR_PLACE);
        }

        held.extend(early);
        if held.len() == TELLING_BYTES {
            self.go_on_to(Part::Text)?;
        }
        self.out.write_all(late)
    }
}

impl Write for WithoutBinaries<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.take(piece)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
