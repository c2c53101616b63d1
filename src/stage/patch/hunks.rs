//! Prints the difference between two texts in memory, as unified hunks.

use super::compare::compare;
use super::edit::Edit;
use super::slide::slide;
use std::io::{self, Write};
use std::ops::Range;

pub(super) const CONTEXT_LINES: usize = 3;
/// Follows a last line that has no line break.
pub(super) const NO_NEWLINE: &[u8] = b"\n\\ No newline at end of file\n";
const MAX_HEADING_BYTES: usize = 80;

/// What each line of a hunk starts with.
#[derive(Clone, Copy)]
pub(super) enum Mark {
    Kept = b' ' as isize,
    Removed = b'-' as isize,
    Added = b'+' as isize,
}

/// Each keeps its line break, so a last line without one differs from the same line with it.
pub(super) fn lines_of(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

pub(crate) fn write_hunks(old: &[u8], new: &[u8], out: &mut dyn Write) -> io::Result<()> {
    let old: Vec<_> = lines_of(old).collect();
    let new: Vec<_> = lines_of(new).collect();
    let edits = slide(compare(&old, &new), &old, &new);

    let mut heading: &[u8] = b"";
    let mut searched = 0;
    let share_context = |one: &Edit, next: &Edit| next.old.start - one.old.end <= 2 * CONTEXT_LINES;

    for edits in edits.chunk_by(share_context) {
        let Some(span) = span_with_context(edits, old.len()) else {
            continue;
        };

        let mut above = old[searched..span.old.start].iter().rev();
        heading = above.find_map(|line| as_heading(line)).unwrap_or(heading);
        searched = span.old.start;
        write_hunk_header(&span, heading, out)?;

        let mut kept_from = span.old.start;
        for edit in edits {
            write_lines(Mark::Kept, &old[kept_from..edit.old.start], out)?;
            write_lines(Mark::Removed, &old[edit.old.clone()], out)?;
            write_lines(Mark::Added, &new[edit.new.clone()], out)?;
            kept_from = edit.old.end;
        }
        write_lines(Mark::Kept, &old[kept_from..span.old.end], out)?;
    }
    Ok(())
}

fn span_with_context(edits: &[Edit], old_length: usize) -> Option<Edit> {
    let first = edits.first()?;
    let last = edits.last()?;

    let above = CONTEXT_LINES.min(first.old.start);
    let below = CONTEXT_LINES.min(old_length - last.old.end);
    Some(Edit {
        old: first.old.start - above..last.old.end + below,
        new: first.new.start - above..last.new.end + below,
    })
}

/// In most languages a definition starts with a word in the first column.
fn as_heading(line: &[u8]) -> Option<&[u8]> {
    let first = line.first()?;
    if !first.is_ascii_alphabetic() && !b"_$".contains(first) {
        return None;
    }

    // The cut may fall into a character.
    let start = &line[..line.len().min(MAX_HEADING_BYTES)];
    let whole_characters = start.utf8_chunks().next()?.valid();
    Some(whole_characters.trim_end().as_bytes())
}

pub(super) fn write_hunk_header(
    span: &Edit,
    heading: &[u8],
    out: &mut dyn Write,
) -> io::Result<()> {
    write!(out, "@@ -{} +{} @@", spell(&span.old), spell(&span.new))?;
    if !heading.is_empty() {
        out.write_all(b" ")?;
        out.write_all(heading)?;
    }
    out.write_all(b"\n")
}

/// The format counts from 1, and names the line before a range that is empty.
fn spell(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => format!("{}", lines.start + 1),
        count => format!("{},{count}", lines.start + 1),
    }
}

fn write_lines(mark: Mark, lines: &[&[u8]], out: &mut dyn Write) -> io::Result<()> {
    for line in lines {
        out.write_all(&[mark as u8])?;
        out.write_all(line)?;
        if !line.ends_with(b"\n") {
            out.write_all(NO_NEWLINE)?;
        }
    }
    Ok(())
}
