//! Matches all the patterns together, one name at a time. It does not look at the disk.
//!
//! For each folder it keeps the set of places in the patterns that the folder's path has led to. So
//! a name is tried once against each part at most, and no pattern makes the work exponential.

use super::pattern::{Part, Pattern};
use std::ffi::OsStr;

/// The part of a pattern that the next name must fit. They sort in the order of the patterns.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    pattern: usize,
    part: usize,
}

/// How far the patterns have come in one folder. The places are sorted, and none is there twice.
#[derive(Default)]
pub(super) struct Progress(Vec<Place>);

impl Progress {
    fn add(&mut self, place: Place) {
        if let Err(index) = self.0.binary_search(&place) {
            self.0.insert(index, place);
        }
    }
}

pub(super) enum Verdict {
    Hide,
    /// It is a folder in which something may have to be hidden.
    Enter(Progress),
    Leave,
}

pub(super) struct Matcher {
    /// The base of each is spelled out in its parts, so that all start at `/`.
    patterns: Vec<Pattern>,
    /// For each pattern, how many paths it has matched, or as an exception taken back.
    counts: Vec<usize>,
}

impl Matcher {
    /// The bases must be absolute, and free of links.
    pub(super) fn new(mut patterns: Vec<Pattern>) -> Self {
        for pattern in &mut patterns {
            let folders = pattern.base.iter().skip(1);
            let base = folders.map(|name| Part::Name(name.into()));
            pattern.parts.splice(..0, base);
        }

        Self {
            counts: vec![0; patterns.len()],
            patterns,
        }
    }

    /// The progress in the folder `/`.
    pub(super) fn start(&self) -> Progress {
        let mut progress = Progress::default();
        for pattern in 0..self.patterns.len() {
            self.reach(Place { pattern, part: 0 }, &mut progress);
        }
        progress
    }

    /// The only names that matter in this folder, or `None` if any might.
    pub(super) fn wanted_names(&self, progress: &Progress) -> Option<Vec<&OsStr>> {
        let mut names = Vec::new();
        for &place in &progress.0 {
            match self.part_at(place) {
                _ if self.patterns[place.pattern].is_exception => {}
                Part::Name(name) if names.contains(&name.as_os_str()) => {}
                Part::Name(name) => names.push(name),
                Part::Wild(_) | Part::AnyFolders => return None,
            }
        }
        Some(names)
    }

    /// What to do with a name in the folder whose progress this is.
    pub(super) fn judge(&mut self, progress: &Progress, name: &OsStr, is_folder: bool) -> Verdict {
        if self.is_hidden(progress, name, is_folder) {
            return Verdict::Hide;
        }
        if !is_folder {
            return Verdict::Leave;
        }

        let mut inside = self.progress_inside(progress, name);
        self.drop_what_is_taken_back(&mut inside);

        let can_hide = |place: &Place| !self.patterns[place.pattern].is_exception;
        if inside.0.iter().any(can_hide) {
            Verdict::Enter(inside)
        } else {
            Verdict::Leave
        }
    }

    pub(super) fn count_of(&self, pattern: usize) -> usize {
        self.counts[pattern]
    }

    /// The last pattern that matches decides.
    fn is_hidden(&mut self, progress: &Progress, name: &OsStr, is_folder: bool) -> bool {
        let mut is_hidden = false;
        for &place in &progress.0 {
            let pattern = &self.patterns[place.pattern];
            let is_last_part = place.part + 1 == pattern.parts.len();
            let is_right_kind = is_folder || !pattern.wants_a_folder;

            if is_last_part && is_right_kind && self.part_at(place).fits(name) {
                self.counts[place.pattern] += usize::from(is_hidden || !pattern.is_exception);
                is_hidden = !pattern.is_exception;
            }
        }
        is_hidden
    }

    fn progress_inside(&self, progress: &Progress, folder: &OsStr) -> Progress {
        let mut inside = Progress::default();
        for &place in &progress.0 {
            let part = self.part_at(place);
            if *part == Part::AnyFolders {
                self.reach(place, &mut inside);
            } else if part.fits(folder) {
                self.reach(place.next(), &mut inside);
            }
        }
        inside
    }

    /// After `!vendor/**`, no earlier pattern can hide anything in `vendor`. So that is how the
    /// owner keeps the search out of a folder.
    fn drop_what_is_taken_back(&mut self, progress: &mut Progress) {
        let takes_all_back = |place: &&Place| {
            let pattern = &self.patterns[place.pattern];
            pattern.is_exception && pattern.matches_all_from(place.part)
        };

        if let Some(&exception) = progress.0.iter().rfind(takes_all_back) {
            let before = progress.0.len();
            progress
                .0
                .retain(|place| place.pattern >= exception.pattern);
            self.counts[exception.pattern] += usize::from(progress.0.len() < before);
        }
    }

    fn reach(&self, place: Place, progress: &mut Progress) {
        let Some(part) = self.patterns[place.pattern].parts.get(place.part) else {
            return;
        };
        progress.add(place);

        // It may stand for no folder at all.
        if *part == Part::AnyFolders {
            progress.add(place.next());
        }
    }

    fn part_at(&self, place: Place) -> &Part {
        &self.patterns[place.pattern].parts[place.part]
    }
}

impl Place {
    fn next(self) -> Self {
        Self {
            part: self.part + 1,
            ..self
        }
    }
}
