//! Turns a patch into text for a terminal: inert but for its tabs, and coloured.

use crate::cli::printing::colour::{BOLD, CYAN, GREEN, RED, RESET};
use crate::cli::printing::inert::inert_bytes;
use std::io::{self, Write};

pub(super) struct Painter<'a> {
    out: &'a mut dyn Write,
    has_colour: bool,
    /// Between a `diff` line and its first hunk, where `---` is no removed line.
    is_in_header: bool,
    /// That of the line at hand, which may be empty. It is `None` between two lines.
    style: Option<&'static str>,
    /// Bytes that may be the start of a character. No line is held, since one can be a whole file.
    unfinished: Vec<u8>,
}

impl<'a> Painter<'a> {
    pub(super) fn new(out: &'a mut dyn Write, has_colour: bool) -> Self {
        Self {
            out,
            has_colour,
            is_in_header: false,
            style: None,
            unfinished: Vec::new(),
        }
    }

    /// A patch that has failed may stop in a line, whose colour must not stay on.
    pub(super) fn finish(mut self) -> io::Result<()> {
        if self.style.is_some() {
            self.write_all(b"\n")?;
        }
        Ok(())
    }

    /// Every line of a file has a mark in front, so no file can choose its style.
    fn style_for(&mut self, first_byte: u8) -> &'static str {
        match first_byte {
            b'd' => self.is_in_header = true,
            b'@' => self.is_in_header = false,
            _ => {}
        }

        match first_byte {
            _ if !self.has_colour => "",
            _ if self.is_in_header => BOLD,
            b'@' => CYAN,
            b'-' => RED,
            b'+' => GREEN,
            _ => "",
        }
    }

    /// `part` is of one line, and ends with its line break if it is the last.
    fn paint(&mut self, part: &[u8]) -> io::Result<()> {
        if let (None, Some(&first_byte)) = (self.style, part.first()) {
            let style = self.style_for(first_byte);
            self.out.write_all(style.as_bytes())?;
            self.style = Some(style);
        }

        let mut bytes = std::mem::take(&mut self.unfinished);
        bytes.extend(part);
        let ends_line = bytes.pop_if(|byte| *byte == b'\n').is_some();
        if !ends_line {
            let last_chunk = bytes.utf8_chunks().last();
            let doubtful = last_chunk.map_or(0, |chunk| chunk.invalid().len());
            self.unfinished = bytes.split_off(bytes.len() - doubtful);
        }

        let cells = bytes.split(|&byte| byte == b'\t');
        let cells: Vec<_> = cells.map(inert_bytes).collect();
        self.out.write_all(cells.join("\t").as_bytes())?;

        if ends_line {
            let is_styled = self.style.take().is_some_and(|style| !style.is_empty());
            writeln!(self.out, "{}", if is_styled { RESET } else { "" })?;
        }
        Ok(())
    }
}

impl Write for Painter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Escapes make the text several times as long, so a bounded part is taken at a time.
        let taken = &bytes[..bytes.len().min(64 << 10)];
        for part in taken.split_inclusive(|&byte| byte == b'\n') {
            self.paint(part)?;
        }
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn painted(patch: &[u8], piece_bytes: usize) -> String {
        let mut out = Vec::new();
        let mut painter = Painter::new(&mut out, true);
        for piece in patch.chunks(piece_bytes) {
            painter.write_all(piece).unwrap();
        }
        painter.finish().unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn the_text_is_the_same_however_the_patch_is_cut() {
        let patch = b"diff\n--- a\n@@\n--- \xc3\xa9\xe2\x80\xae\t\x1b\r\n \xe2\x80\n+\xff";
        let expected = format!(
            "{BOLD}diff{RESET}\n{BOLD}--- a{RESET}\n{CYAN}@@{RESET}\n\
             {RED}--- é\\u{{202e}}\t\\u{{1b}}\\r{RESET}\n \\xe2\\x80\n{GREEN}+\\xff{RESET}\n"
        );

        for piece_bytes in 1..=patch.len() {
            assert_eq!(painted(patch, piece_bytes), expected);
        }
    }
}
