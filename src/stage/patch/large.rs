//! Prints the difference between two files of any size in flat memory, even if each is one line.
//! It is one hunk, which replaces all that lies between their equal ends.

use super::edit::{Edit, count_equal};
use super::hunks::{CONTEXT_LINES, Mark, NO_NEWLINE, lines_of, write_hunk_header};
use super::source::{Source, just_changed};
use std::io::{self, Write};
use std::ops::Range;

/// Tests use small pieces, so that short texts have lines across their edges.
const PIECE_BYTES: u64 = if cfg!(test) { 5 } else { 128 << 10 };

pub(super) fn write_one_hunk(old: &Source, new: &Source, out: &mut dyn Write) -> io::Result<()> {
    let start = line_start(old, equal_bytes_at_start(old, new)?)?;
    let equal_end = bytes_of_equal_last_lines(old, new, start)?;
    let old_end = old.size - equal_end;

    let mut context_start = start;
    let mut context_end = old_end;
    for _ in 0..CONTEXT_LINES {
        context_start = line_start(old, context_start.saturating_sub(1))?;
        context_end = line_end(old, context_end)?;
    }

    let above = Lines::count(old, context_start..start)?;
    let removed = Lines::count(old, start..old_end)?;
    let added = Lines::count(new, start..new.size - equal_end)?;
    let below = Lines::count(old, old_end..context_end)?;

    let first = Lines::count(old, 0..context_start)?.count;
    let kept = above.count + below.count;
    let span = Edit {
        old: first..first + kept + removed.count,
        new: first..first + kept + added.count,
    };
    write_hunk_header(&span, b"", out)?;

    above.write(Mark::Kept, out)?;
    removed.write(Mark::Removed, out)?;
    added.write(Mark::Added, out)?;
    below.write(Mark::Kept, out)
}

fn pieces(bytes: Range<u64>) -> impl DoubleEndedIterator<Item = Range<u64>> {
    let count = (bytes.end - bytes.start).div_ceil(PIECE_BYTES);
    (0..count).map(move |index| {
        let start = bytes.start + index * PIECE_BYTES;
        start..bytes.end.min(start + PIECE_BYTES)
    })
}

fn equal_bytes_at_start(old: &Source, new: &Source) -> io::Result<u64> {
    let most = old.size.min(new.size);

    for piece in pieces(0..most) {
        let olds = old.read(piece.clone())?;
        let news = new.read(piece.clone())?;
        if olds != news {
            return Ok(piece.start + count_equal(olds, news) as u64);
        }
    }
    Ok(most)
}

fn equal_bytes_at_end(old: &Source, new: &Source, most: u64) -> io::Result<u64> {
    // Here a piece counts backwards from the end.
    for piece in pieces(0..most) {
        let olds = old.read(old.size - piece.end..old.size - piece.start)?;
        let news = new.read(new.size - piece.end..new.size - piece.start)?;
        if olds != news {
            return Ok(piece.start + count_equal(olds.iter().rev(), news.iter().rev()) as u64);
        }
    }
    Ok(most)
}

/// None of those lines lies before `start`.
fn bytes_of_equal_last_lines(old: &Source, new: &Source, start: u64) -> io::Result<u64> {
    let equal = equal_bytes_at_end(old, new, old.size.min(new.size) - start)?;

    let starts_line = |source: &Source| -> io::Result<bool> {
        let offset = source.size - equal;
        Ok(offset == 0 || source.read(offset - 1..offset)? == b"\n")
    };
    if starts_line(old)? && starts_line(new)? {
        return Ok(equal);
    }
    Ok(old.size - line_end(old, old.size - equal)?)
}

/// The start of the line that has the byte at `offset`.
fn line_start(source: &Source, offset: u64) -> io::Result<u64> {
    for piece in pieces(0..offset).rev() {
        let bytes = source.read(piece.clone())?;
        if let Some(index) = bytes.iter().rposition(|&byte| byte == b'\n') {
            return Ok(piece.start + index as u64 + 1);
        }
    }
    Ok(0)
}

/// The end of the line that has the byte at `offset`, after its line break.
fn line_end(source: &Source, offset: u64) -> io::Result<u64> {
    for piece in pieces(offset..source.size) {
        let bytes = source.read(piece.clone())?;
        if let Some(index) = bytes.iter().position(|&byte| byte == b'\n') {
            return Ok(piece.start + index as u64 + 1);
        }
    }
    Ok(source.size)
}

/// Whole lines of a file.
struct Lines<'a> {
    source: &'a Source,
    bytes: Range<u64>,
    count: usize,
}

impl<'a> Lines<'a> {
    fn count(source: &'a Source, bytes: Range<u64>) -> io::Result<Self> {
        let count = copy_marked(source, bytes.clone(), Mark::Kept, &mut io::sink())?;
        Ok(Self {
            source,
            bytes,
            count,
        })
    }

    fn write(self, mark: Mark, out: &mut dyn Write) -> io::Result<()> {
        // The hunk's header has promised that many.
        if copy_marked(self.source, self.bytes, mark, out)? != self.count {
            return Err(just_changed());
        }
        Ok(())
    }
}

/// Returns the number of lines.
fn copy_marked(
    source: &Source,
    bytes: Range<u64>,
    mark: Mark,
    out: &mut dyn Write,
) -> io::Result<usize> {
    let mut count = 0;
    let mut is_in_line = false;

    for piece in pieces(bytes) {
        for part in lines_of(&source.read(piece)?) {
            if !is_in_line {
                out.write_all(&[mark as u8])?;
                count += 1;
            }
            out.write_all(part)?;
            is_in_line = !part.ends_with(b"\n");
        }
    }

    if is_in_line {
        out.write_all(NO_NEWLINE)?;
    }
    Ok(count)
}
