//! Myers's search for the shortest diff, within a bound.
//!
//! A path starts before both texts. Each of its edits removes an old line or adds a new one, and
//! it then follows equal lines for as long as there are any.

use super::edit::{Effort, LineId, Match, count_equal};

/// A search keeps half the square of this many paths. Then the best is taken, and a new search
/// starts at its end.
const MAX_EDITS: usize = 512;

/// Lines to keep, in order. Past the bound they are not the most, and may stop short of the end.
pub(super) fn matches(old: &[LineId], new: &[LineId], effort: &mut Effort) -> Vec<Match> {
    let mut matches = Vec::new();
    let mut old_start = 0;
    let mut new_start = 0;

    while old_start < old.len() && new_start < new.len() && !effort.is_spent() {
        let path = best_path(&old[old_start..], &new[new_start..], effort);

        let with_lines = path.iter().filter(|run| run.length > 0);
        matches.extend(with_lines.map(|run| Match {
            old: old_start + run.old,
            new: new_start + run.new,
            length: run.length,
        }));

        let Some(last) = path.last() else { break };
        old_start += last.old + last.length;
        new_start += last.new + last.length;
    }
    matches
}

/// The end of a path.
#[derive(Clone, Copy)]
struct Tip {
    /// The equal lines after its last edit, which may be none.
    run: Match,
    /// Where the path without that edit is, in the round before.
    parent: usize,
}

impl Tip {
    fn old_end(&self) -> usize {
        self.run.old + self.run.length
    }

    fn new_end(&self) -> usize {
        self.run.new + self.run.length
    }

    fn lines_passed(&self) -> usize {
        self.old_end() + self.new_end()
    }
}

/// The furthest paths of one number of edits, by how many of those are removals. There is none
/// where a text has too few lines.
type Round = Vec<Option<Tip>>;

/// The runs of the path that gets furthest, with one for the start and one for each edit.
fn best_path(old: &[LineId], new: &[LineId], effort: &mut Effort) -> Vec<Match> {
    let mut rounds: Vec<Round> = vec![vec![Some(follow(old, new, (0, 0), 0))]];

    while let Some(latest) = rounds.last() {
        let has_arrived = |tip: &Tip| tip.lines_passed() == old.len() + new.len();
        if latest.iter().flatten().any(has_arrived) || rounds.len() > MAX_EDITS {
            break;
        }

        let mut round = Round::new();
        for removals in 0..=latest.len() {
            let tip = extend(old, new, latest, removals);
            effort.spend(1 + tip.map_or(0, |tip| tip.run.length));
            round.push(tip);
        }
        rounds.push(round);

        if effort.is_spent() {
            break;
        }
    }
    trace_back(&rounds)
}

/// The furthest path that has one edit more than those of `latest`, and this many removals.
fn extend(old: &[LineId], new: &[LineId], latest: &Round, removals: usize) -> Option<Tip> {
    let by_removing = removals.checked_sub(1).and_then(|parent| {
        let tip = latest[parent].filter(|tip| tip.old_end() < old.len())?;
        Some(((tip.old_end() + 1, tip.new_end()), parent))
    });
    let by_adding = latest.get(removals).and_then(|tip| {
        let tip = tip.filter(|tip| tip.new_end() < new.len())?;
        Some(((tip.old_end(), tip.new_end() + 1), removals))
    });

    let (start, parent) = by_removing.max(by_adding)?;
    Some(follow(old, new, start, parent))
}

fn follow(old: &[LineId], new: &[LineId], start: (usize, usize), parent: usize) -> Tip {
    let (old_start, new_start) = start;
    let run = Match {
        old: old_start,
        new: new_start,
        length: count_equal(&old[old_start..], &new[new_start..]),
    };
    Tip { run, parent }
}

fn trace_back(rounds: &[Round]) -> Vec<Match> {
    let last_tips = rounds.last().into_iter().flatten().flatten();
    let mut tip = last_tips.max_by_key(|tip| tip.lines_passed()).copied();
    let mut earlier_rounds = rounds.iter().rev().skip(1);

    let mut path = Vec::new();
    while let Some(Tip { run, parent }) = tip {
        path.push(run);
        tip = earlier_rounds.next().and_then(|round| round[parent]);
    }
    path.reverse();
    path
}
