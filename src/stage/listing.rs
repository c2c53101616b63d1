//! Decides which of a scan's changes are shown. `changes` and `apply` both start from this, so
//! nothing arrives that was not shown.
//!
//! Changes stay in the order of `Path` here, so what is in a folder follows it directly.

use super::change::{Change, Withheld, paths_of};
use super::folder::Description;
use super::git::{self, Candidate};
use super::moved;
use super::path_set::PathSet;
use super::selection::Selection;
use super::tree::{EntryType, Shape, shown};
use crate::error::{Error, Result};
use crate::view::OwnersGit;
use std::path::{Path, PathBuf};

pub(crate) struct Listing {
    pub(crate) changes: Vec<Change>,
    /// How many of the selected paths were left out as ignored.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) ignored: usize,
}

impl Listing {
    pub(super) fn new(
        mut changes: Vec<Change>,
        stage: &Description,
        selection: &Selection,
    ) -> Result<Self> {
        let workspace = &stage.workspace;
        let paths = selection.paths_in(workspace)?;

        // An empty stage needs no git.
        let mut ignored = Vec::new();
        if !changes.is_empty() {
            withhold_what_is_obeyed(&mut changes, workspace)?;
            withhold_replacements_of_kept_folders(&mut changes);
            drop_what_is_below_withheld(&mut changes);
        }
        if !changes.is_empty() && !selection.ignored {
            (changes, ignored) = split_off_ignored(changes, stage)?;
        }

        if !paths.is_empty() {
            require_changes_at(&paths, &changes, &ignored)?;
            let named = PathSet::new(paths);
            ignored.retain(|change| named.covers(&change.path));
            changes.retain(|change| {
                let is_on_the_way = change.leaves_folder() && named.has_one_below(&change.path);
                is_on_the_way || named.covers(&change.path)
            });
        }

        Ok(Self {
            changes,
            ignored: ignored.len(),
        })
    }

    /// What an apply writes. A folder stays if something in it is withheld.
    pub(super) fn into_applicable(mut self) -> Vec<Change> {
        let withheld = paths_of(self.changes.iter().filter(|one| one.withheld.is_some()));

        self.changes.retain(|change| {
            let must_stay = change.removes_folder() && withheld.has_one_below(&change.path);
            change.withheld.is_none() && !must_stay
        });
        self.changes
    }
}

fn withhold_what_is_obeyed(changes: &mut [Change], workspace: &Path) -> Result<()> {
    let of_git = git::protected_paths(workspace, changes.iter().map(Change::path))?;
    withhold(changes, &of_git, Withheld::Git);

    let ours = OwnersGit::new(workspace).our_own_paths()?;
    withhold(changes, &PathSet::new(ours), Withheld::Config);
    Ok(())
}

fn withhold(changes: &mut [Change], protected: &PathSet, reason: Withheld) {
    for change in changes {
        // A link on the way would lead to other files.
        let redirects =
            change.has_on_either_side(EntryType::Link) && protected.has_one_below(&change.path);
        if redirects || protected.covers(&change.path) {
            change.withheld = Some(reason);
        }
    }
}

/// A file cannot take the place of a folder that must stay.
fn withhold_replacements_of_kept_folders(changes: &mut [Change]) {
    // Going backwards, this is the first withheld change that follows the one at hand.
    let mut next_withheld: Option<(&Path, Withheld)> = None;

    for change in changes.iter_mut().rev() {
        let replaces_folder = change.removes_folder() && change.after.is_some();
        if let Some((path, reason)) = next_withheld
            && replaces_folder
            && path.starts_with(&change.path)
        {
            change.withheld.get_or_insert(reason);
        }

        if let Some(reason) = change.withheld {
            next_withheld = Some((&change.path, reason));
        }
    }
}

fn drop_what_is_below_withheld(changes: &mut Vec<Change>) {
    let mut latest: Option<PathBuf> = None;

    changes.retain(|change| {
        if latest
            .as_ref()
            .is_some_and(|above| change.path.starts_with(above))
        {
            return false;
        }
        if change.withheld.is_some() {
            latest = Some(change.path.clone());
        }
        true
    });
}

/// Returns the changes that are shown, and those that are ignored.
fn split_off_ignored(
    changes: Vec<Change>,
    stage: &Description,
) -> Result<(Vec<Change>, Vec<Change>)> {
    let by_git = ask_git(&changes, stage)?;
    let mut is_ignored = by_git.clone();

    // A folder goes with all that is in it, so all of that must be shown.
    let mut removed: Option<&Path> = None;
    for (change, is_ignored) in changes.iter().zip(&mut is_ignored) {
        if removed.is_some_and(|folder| change.path.starts_with(folder)) {
            *is_ignored = false;
        } else if change.removes_folder() && !*is_ignored {
            removed = Some(&change.path);
        }
    }

    // A moved folder arrives whole.
    for index in moved::new_places(&changes, &by_git, &is_ignored) {
        is_ignored[index] = false;
    }

    // A file that is shown needs its folders, even if they are ignored.
    let mut next_shown: Option<&Path> = None;
    for (change, is_ignored) in changes.iter().zip(&mut is_ignored).rev() {
        let holds_shown = next_shown.is_some_and(|path| path.starts_with(&change.path));
        if change.leaves_folder() && holds_shown {
            *is_ignored = false;
        }
        if !*is_ignored {
            next_shown = Some(&change.path);
        }
    }

    let mut shown = Vec::new();
    let mut ignored = Vec::new();
    for (change, is_ignored) in changes.into_iter().zip(is_ignored) {
        if is_ignored {
            ignored.push(change);
        } else {
            shown.push(change);
        }
    }
    Ok((shown, ignored))
}

/// A pattern can be for folders alone. So a path that changes its type is asked about twice, and
/// is ignored only if it is as both.
fn ask_git(changes: &[Change], stage: &Description) -> Result<Vec<bool>> {
    let mut candidates = Vec::new();
    let mut whose = Vec::new();
    for (index, change) in changes.iter().enumerate() {
        let mut types: Vec<_> = change.shapes().map(Shape::is_folder).collect();
        types.dedup();

        for is_folder in types {
            let path = &change.path;
            candidates.push(Candidate { path, is_folder });
            whose.push(index);
        }
    }

    let mut is_ignored = vec![true; changes.len()];
    let answers = git::are_ignored(stage, &candidates)?;
    for (index, answer) in whose.into_iter().zip(answers) {
        is_ignored[index] &= answer;
    }
    Ok(is_ignored)
}

/// A path that selects nothing is more likely a mistake than a wish.
fn require_changes_at(paths: &[PathBuf], changes: &[Change], ignored: &[Change]) -> Result<()> {
    for path in paths {
        let is_top = path.as_os_str().is_empty();
        if is_top || has_change_at_or_below(changes, path) {
            continue;
        }

        if has_change_at_or_below(ignored, path) {
            let cause = format!("the stage has only ignored changes at {}", shown(path));
            return Err(Error::invalid(cause).help("--ignored takes them in"));
        }
        let cause = format!("the stage has no changes at {}", shown(path));
        return Err(Error::invalid(cause).help("a path starts at the workspace's top"));
    }
    Ok(())
}

fn has_change_at_or_below(changes: &[Change], path: &Path) -> bool {
    let first = changes.partition_point(|change| change.path.as_path() < path);
    changes
        .get(first)
        .is_some_and(|change| change.path.starts_with(path))
}
