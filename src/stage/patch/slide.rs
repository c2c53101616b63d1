//! Moves edits to where a person would put them.
//!
//! A function that is added after another ends with the same `}`. So the added lines could as
//! well start at the first `}` as after it. Such an edit joins its neighbour if it can reach it,
//! and otherwise goes to where the text has its natural breaks.

use super::edit::{Edit, count_equal};
use std::cmp::Reverse;
use std::ops::Range;

/// How far an edit is tried in each direction.
const MAX_SLIDE: usize = 100;
/// How many lines are searched for the first that is not blank.
const MAX_BLANK_LINES: usize = 8;
/// How many bytes of a line are searched for the end of its indent.
const MAX_INDENT_BYTES: usize = 100;
const TAB_COLUMNS: usize = 8;

/// What an edge of an edit costs, besides the columns by which the next line is indented.
const COST_AFTER_BLANK: usize = 0;
const COST_BEFORE_BLANK: usize = 2;
const COST_IN_PARAGRAPH: usize = 5;

pub(super) fn slide(edits: Vec<Edit>, old: &[&[u8]], new: &[&[u8]]) -> Vec<Edit> {
    let mut placed: Vec<Edit> = Vec::with_capacity(edits.len());
    let mut waiting = edits.into_iter().peekable();

    while let Some(mut edit) = waiting.next() {
        while let Some(previous) = placed.last() {
            let gap = edit.old.start - previous.old.end;
            if Slider::of(&edit, old, new).room_above(gap) < gap {
                break;
            }
            edit.old = previous.old.start..edit.old.end - gap;
            edit.new = previous.new.start..edit.new.end - gap;
            placed.pop();
        }

        let gap_above = edit.old.start - placed.last().map_or(0, |previous| previous.old.end);
        let gap_below = waiting.peek().map_or(old.len(), |next| next.old.start) - edit.old.end;
        let slider = Slider::of(&edit, old, new);
        let up = slider.room_above(gap_above);
        let down = slider.room_below(gap_below);

        // The next edit then finds no gap above itself, and joins this one.
        let reaches_next = waiting.peek().is_some() && down == gap_below;
        let from_top = if reaches_next {
            up + down
        } else {
            slider.best_place(up, down)
        };

        let moved = |lines: Range<usize>| lines.start + from_top - up..lines.end + from_top - up;
        placed.push(Edit {
            old: moved(edit.old),
            new: moved(edit.new),
        });
    }
    placed
}

/// The lines of an edit that only adds or only removes, in the text that has them.
struct Slider<'a> {
    text: &'a [&'a [u8]],
    lines: Range<usize>,
}

impl<'a> Slider<'a> {
    /// An edit that replaces lines stays where it is, so it gets no text to move in.
    fn of(edit: &Edit, old: &'a [&'a [u8]], new: &'a [&'a [u8]]) -> Self {
        let (text, lines) = match (edit.old.is_empty(), edit.new.is_empty()) {
            (true, _) => (new, edit.new.clone()),
            (_, true) => (old, edit.old.clone()),
            _ => (&[][..], 0..0),
        };
        Self { text, lines }
    }

    fn room_above(&self, gap: usize) -> usize {
        let above = self.text[..self.lines.start].iter().rev();
        let own = self.text[..self.lines.end].iter().rev();
        count_equal(above.take(gap.min(MAX_SLIDE)), own)
    }

    fn room_below(&self, gap: usize) -> usize {
        let below = self.text[self.lines.end..].iter();
        let own = &self.text[self.lines.start..];
        count_equal(below.take(gap.min(MAX_SLIDE)), own)
    }

    /// How many lines below its highest place the edit is best. Of equals, the lowest wins.
    fn best_place(&self, up: usize, down: usize) -> usize {
        let cost = |from_top: usize| {
            let start = self.lines.start + from_top - up;
            self.cost_of_edge(start) + self.cost_of_edge(start + self.lines.len())
        };
        let best = (0..=up + down).min_by_key(|&from_top| (cost(from_top), Reverse(from_top)));
        best.unwrap_or(up)
    }

    /// Of an edge right before this line. The ends of the text are as good as any.
    fn cost_of_edge(&self, line: usize) -> usize {
        let (above, below) = self.text.split_at(line);
        let (Some(previous), Some(next)) = (above.last(), below.first()) else {
            return COST_AFTER_BLANK;
        };

        let cost = match (indent_of(previous), indent_of(next)) {
            (_, None) => COST_BEFORE_BLANK,
            (None, _) => COST_AFTER_BLANK,
            _ => COST_IN_PARAGRAPH,
        };
        let mut near = below.iter().take(MAX_BLANK_LINES);
        cost + near.find_map(|line| indent_of(line)).unwrap_or(0)
    }
}

/// In columns. A blank line has none.
fn indent_of(line: &[u8]) -> Option<usize> {
    let mut columns = 0;
    for byte in line.iter().take(MAX_INDENT_BYTES) {
        match byte {
            b' ' => columns += 1,
            b'\t' => columns += TAB_COLUMNS,
            b'\r' | b'\n' => {}
            _ => return Some(columns),
        }
    }
    None
}
