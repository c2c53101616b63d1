//! Fits long lines to a terminal's width.

use crate::inert::is_active;
use crate::sys::tty;
use std::os::fd::AsFd;

const TAB_STOP: usize = 8;

/// A file or a pipe gets each line whole, for the sake of `grep`.
pub(in crate::cli) fn columns_of(stream: &impl AsFd) -> usize {
    tty::size(stream).map_or(usize::MAX, |(columns, _)| columns)
}

/// Joins inert pieces with spaces, and begins an indented row where the next does not fit. A piece
/// is never cut, since it may be a path or an option to copy.
pub(in crate::cli) fn wrap(pieces: &[&str], indent: usize, columns: usize) -> String {
    let mut text = String::new();
    let mut column = 0;

    for (index, piece) in pieces.iter().enumerate() {
        let width = piece.chars().count();
        if column > indent && column + 1 + width > columns {
            text.push('\n');
            text.push_str(&" ".repeat(indent));
            column = indent;
        } else if index > 0 {
            text.push(' ');
            column += 1;
        }

        text.push_str(piece);
        column += width;
    }
    text
}

/// The start of a line that fits between two columns once it is inert, and the rest.
pub(in crate::cli) fn split_to_fit(line: &str, mut column: usize, columns: usize) -> (&str, &str) {
    for (place, character) in line.char_indices() {
        column += match character {
            '\t' => TAB_STOP - column % TAB_STOP,
            _ if is_active(character) => character.escape_default().len(),
            _ if character.is_ascii() => 1,
            // Terminals disagree on which characters are wide, so any may be.
            _ => 2,
        };
        if column > columns {
            return line.split_at(place);
        }
    }
    (line, "")
}
