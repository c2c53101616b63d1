//! Fits long lines to a terminal's width.

use crate::inert::is_active;
use crate::sys::tty;
use std::os::fd::AsFd;

const TAB_STOP: usize = 8;
/// What a row has room for after its indent, however narrow the terminal says that it is. The
/// longest escape fits.
pub(super) const MIN_ROOM: usize = 12;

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

/// Breaks an inert line into rows, of which all but the first are indented. Unlike [`wrap`], it
/// cuts a word that is wider than a row. The terminal would go on in the first column, where the
/// agent's text could pass for a line of ours.
pub(in crate::cli) fn fold(line: &str, indent: usize, columns: usize) -> Vec<String> {
    let columns = columns.max(indent + MIN_ROOM);
    let mut rows = Vec::new();
    let mut rest = line;

    while !rest.is_empty() {
        let margin = if rows.is_empty() { 0 } else { indent };
        let (row, after) = split_between_words(rest, margin, columns);
        rows.push(format!("{:margin$}{row}", ""));
        rest = after;
    }
    rows
}

/// As [`split_to_fit`], but at a space if there is one. The spaces at the break are dropped.
pub(super) fn split_between_words(line: &str, column: usize, columns: usize) -> (&str, &str) {
    let (fitting, rest) = split_to_fit(line, column, columns);
    if rest.is_empty() {
        return (fitting, rest);
    }

    let last_space = fitting.rfind(' ').filter(|_| !rest.starts_with(' '));
    let (row, rest) = line.split_at(last_space.unwrap_or(fitting.len()));
    (row.trim_end_matches(' '), rest.trim_start_matches(' '))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folded_line_fits_at_any_width_and_loses_only_spaces() {
        let line = format!("    ab  {} c {} ", "語".repeat(30), "x".repeat(50));

        for columns in 0..150 {
            let rows = fold(&line, 4, columns);
            let fits = |row: &String| split_to_fit(row, 0, columns.max(16)).1.is_empty();

            assert!(rows.iter().all(fits), "{rows:?}");
            assert_eq!(rows.concat().replace(' ', ""), line.replace(' ', ""));
        }
    }
}
