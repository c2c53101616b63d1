//! Lays an agent's text out behind a gutter, so that it cannot pass for our own lines.
//!
//! ```text
//!     rule   our own words have no bar
//!  command | each line of the agent's has one,
//!          : and a line that is too wide goes on behind a colon
//! ```
//!
//! The terminal never wraps a row, since the rest would begin in the first column.

use super::colour::{BOLD, CYAN, GREEN, RED, RESET};
use super::inert::inert;
use super::wrap::{MIN_ROOM, split_between_words, split_to_fit};

const LABEL_COLUMNS: usize = 8;
/// The label, and a bar between two spaces.
const MARGIN: usize = LABEL_COLUMNS + 3;
const MIN_COLUMNS: usize = MARGIN + MIN_ROOM;

#[derive(Clone, Copy)]
pub(in crate::cli) struct Layout {
    pub(in crate::cli) columns: usize,
    pub(in crate::cli) has_colour: bool,
}

impl Layout {
    /// For a file or a pipe.
    pub(in crate::cli) const PLAIN: Self = Self {
        columns: usize::MAX,
        has_colour: false,
    };
}

/// What a line is to a diff.
#[derive(Clone, Copy)]
pub(in crate::cli) enum Mark {
    Kept,
    Removed,
    Added,
}

/// It keeps no row, because a text can have millions.
pub(in crate::cli) struct Gutter<'a> {
    layout: Layout,
    take_row: &'a mut dyn FnMut(&str),
}

impl<'a> Gutter<'a> {
    pub(in crate::cli) fn new(layout: Layout, take_row: &'a mut dyn FnMut(&str)) -> Self {
        Self { layout, take_row }
    }

    /// Words of our own, or of the owner's.
    pub(in crate::cli) fn say(&mut self, label: &str, words: &str) {
        self.line(label, [' ', ' '], "", words);
    }

    /// Words of our own that must not be missed.
    pub(in crate::cli) fn stress(&mut self, words: &str) {
        self.line("", [' ', ' '], BOLD, words);
    }

    /// Words of our own about the lines of a diff.
    pub(in crate::cli) fn explain(&mut self, words: &str) {
        self.line("", [' ', ' '], CYAN, words);
    }

    /// Each line break begins a row, a last one too.
    pub(in crate::cli) fn quote(&mut self, mut label: &str, text: &str) {
        for line in text.split('\n') {
            self.line(std::mem::take(&mut label), ['|', ':'], "", line);
        }
    }

    /// The mark stands before the bar, where the agent cannot write one.
    pub(in crate::cli) fn quote_marked(&mut self, mark: Mark, line: &str) {
        let (label, style) = match mark {
            Mark::Kept => ("", ""),
            Mark::Removed => ("-", RED),
            Mark::Added => ("+", GREEN),
        };
        self.line(label, ['|', ':'], style, line);
    }

    fn line(&mut self, mut label: &str, [mut bar, later_bar]: [char; 2], style: &str, line: &str) {
        let columns = self.layout.columns.max(MIN_COLUMNS);
        let mut rest = line;
        loop {
            // In the agent's text a space may matter, so none is dropped at a break.
            let (part, after) = match bar {
                ' ' => split_between_words(rest, MARGIN, columns),
                _ => split_to_fit(rest, MARGIN, columns),
            };
            let cells: Vec<_> = part.split('\t').map(inert).collect();
            let row = format!("{label:>LABEL_COLUMNS$} {bar} {}", cells.join("\t"));

            if self.layout.has_colour && !style.is_empty() {
                (self.take_row)(&format!("{style}{row}{RESET}"));
            } else {
                (self.take_row)(&row);
            }

            if after.is_empty() {
                return;
            }
            rest = after;
            bar = later_bar;
            label = "";
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quoted(columns: usize, text: &str) -> Vec<String> {
        let layout = Layout {
            columns,
            has_colour: false,
        };
        let mut rows = Vec::new();
        Gutter::new(layout, &mut |row| rows.push(row.to_owned())).quote("x", text);
        rows
    }

    #[test]
    fn a_line_break_its_spelling_and_a_wrap_all_look_different() {
        assert_eq!(quoted(80, "a\nb"), ["       x | a", "         | b"]);
        assert_eq!(quoted(80, r"a\nb"), [r"       x | a\nb"]);
        assert_eq!(
            quoted(24, "0123456789abcde"),
            ["       x | 0123456789abc", "         : de"]
        );
    }

    #[test]
    fn no_row_is_wider_than_the_terminal_and_nothing_is_lost() {
        for (piece, shown, width) in [
            ("語", "語", 2),
            ("\u{e0041}", r"\u{e0041}", 9),
            ("\r", r"\r", 2),
        ] {
            for columns in [0, 23, 24, 80] {
                let rows = quoted(columns, &piece.repeat(100));
                let counts = rows.iter().map(|row| row.matches(shown).count());

                let room = columns.max(MIN_COLUMNS) - MARGIN;
                assert!(counts.clone().all(|count| count * width <= room));
                assert_eq!(counts.sum::<usize>(), 100);
            }
        }

        // The first reaches column 16, and the second 24.
        assert_eq!(quoted(24, "\t\ta"), ["       x | \t\t", "         : a"]);
    }
}
