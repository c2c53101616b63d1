//! Breaks a long line of our own where that does no harm.

use crate::sys::tty;
use std::os::fd::AsFd;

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
