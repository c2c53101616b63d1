//! Finds the edits between two lists of lines, by patience diff.
//!
//! The shortest diff pairs up braces and blank lines that have nothing to do with each other. So
//! lines that occur once on each side are paired first, and what lies between them is compared in
//! the same way. Only where there are none does `myers.rs` look for the shortest.

use super::edit::{Edit, Effort, LineId, Match, count_equal};
use super::myers;
use std::collections::HashMap;

/// With these, the time grows with the length of the texts, and not with its square.
const STEPS_PER_LINE: usize = 64;
const STEPS_PER_FILE: usize = 1 << 20;

/// The edits are in order, and at least one equal line lies between two.
pub(super) fn compare(old: &[&[u8]], new: &[&[u8]]) -> Vec<Edit> {
    let effort = Effort(STEPS_PER_FILE + STEPS_PER_LINE * (old.len() + new.len()));
    compare_within(old, new, effort)
}

pub(super) fn compare_within(old: &[&[u8]], new: &[&[u8]], effort: Effort) -> Vec<Edit> {
    let mut ids = HashMap::new();
    let old = identify(old, &mut ids);
    let new = identify(new, &mut ids);

    let whole = Edit {
        old: 0..old.len(),
        new: 0..new.len(),
    };
    let mut comparison = Comparison {
        old: &old,
        new: &new,
        occurrences: vec![Occurrences::default(); ids.len()],
        effort,
    };

    // A stack, since a hostile text could make recursion as deep as it is long.
    let mut waiting = vec![whole];
    let mut edits = Vec::new();
    while let Some(region) = waiting.pop() {
        let region = comparison.without_equal_ends(region);
        let matches = comparison.matches_in(&region);

        if !matches.is_empty() {
            waiting.extend(between(&matches, &region).into_iter().rev());
        } else if !region.old.is_empty() || !region.new.is_empty() {
            edits.push(region);
        }
    }
    edits
}

fn identify<'a>(lines: &[&'a [u8]], ids: &mut HashMap<&'a [u8], LineId>) -> Vec<LineId> {
    let id_of = |line: &&'a [u8]| {
        let unused = ids.len() as LineId;
        *ids.entry(line).or_insert(unused)
    };
    lines.iter().map(id_of).collect()
}

/// Of one line, in the region at hand.
#[derive(Clone, Copy, Default)]
struct Occurrences {
    in_old: u32,
    in_new: u32,
    last_in_new: usize,
}

struct Comparison<'a> {
    old: &'a [LineId],
    new: &'a [LineId],
    /// By line id. All are zero between two regions.
    occurrences: Vec<Occurrences>,
    effort: Effort,
}

impl Comparison<'_> {
    fn without_equal_ends(&self, Edit { mut old, mut new }: Edit) -> Edit {
        let at_start = count_equal(&self.old[old.clone()], &self.new[new.clone()]);
        old.start += at_start;
        new.start += at_start;

        let old_backwards = self.old[old.clone()].iter().rev();
        let at_end = count_equal(old_backwards, self.new[new.clone()].iter().rev());
        old.end -= at_end;
        new.end -= at_end;
        Edit { old, new }
    }

    /// They are in order, and count from the region's start.
    fn matches_in(&mut self, region: &Edit) -> Vec<Match> {
        let old = &self.old[region.old.clone()];
        let new = &self.new[region.new.clone()];
        if old.is_empty() || new.is_empty() || self.effort.is_spent() {
            return Vec::new();
        }
        self.effort.spend(old.len() + new.len());

        for &id in old {
            self.occurrences[id as usize].in_old += 1;
        }
        for (index, &id) in new.iter().enumerate() {
            self.occurrences[id as usize].in_new += 1;
            self.occurrences[id as usize].last_in_new = index;
        }

        let mut unique = Vec::new();
        let mut has_common_line = false;
        for (index, &id) in old.iter().enumerate() {
            let found = self.occurrences[id as usize];
            has_common_line |= found.in_new > 0;
            if found.in_old == 1 && found.in_new == 1 {
                unique.push(Match {
                    old: index,
                    new: found.last_in_new,
                    length: 1,
                });
            }
        }

        for &id in old.iter().chain(new) {
            self.occurrences[id as usize] = Occurrences::default();
        }

        if unique.is_empty() && has_common_line {
            return myers::matches(old, new, &mut self.effort);
        }
        longest_rising_chain(&unique)
    }
}

/// Of matches in the old text's order, the most that are in the new text's order too.
fn longest_rising_chain(matches: &[Match]) -> Vec<Match> {
    // For each length, the match that ends a chain of that length earliest.
    let mut ends: Vec<usize> = Vec::new();
    let mut predecessors = Vec::with_capacity(matches.len());

    for (index, one) in matches.iter().enumerate() {
        let length = ends.partition_point(|&end| matches[end].new < one.new);
        predecessors.push(ends[..length].last().copied());
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }

    let backwards = std::iter::successors(ends.last().copied(), |&index| predecessors[index]);
    let mut chain: Vec<_> = backwards.map(|index| matches[index]).collect();
    chain.reverse();
    chain
}

/// The parts of a region that its matches leave.
fn between(matches: &[Match], region: &Edit) -> Vec<Edit> {
    let mut parts = Vec::new();
    let mut rest = region.clone();

    for one in matches {
        let part = Edit {
            old: rest.old.start..region.old.start + one.old,
            new: rest.new.start..region.new.start + one.new,
        };
        rest.old.start = part.old.end + one.length;
        rest.new.start = part.new.end + one.length;

        if !part.old.is_empty() || !part.new.is_empty() {
            parts.push(part);
        }
    }

    parts.push(rest);
    parts
}
