//! Finds the new places of ignored files whose folder was moved.
//!
//! To a scan, a move is a deletion and an addition. The deletion of a folder is shown with all that
//! is in it. If the addition were left out as ignored, an apply would lose the file.

use super::change::{Change, ChangeKind};
use std::collections::HashSet;
use std::path::Path;

/// The indices of the ignored additions that have the same name as an ignored path whose deletion
/// is shown. The contents do not count, since a file may be edited after its move.
///
/// `by_git` says of each change whether git ignores it, and `is_left_out` whether it is not shown.
pub(super) fn new_places(changes: &[Change], by_git: &[bool], is_left_out: &[bool]) -> Vec<usize> {
    let mut deleted = HashSet::new();
    let mut added = Vec::new();

    for (index, name) in ignored_names(changes, by_git) {
        let change = &changes[index];
        // A folder that holds something comes along with that, and not for its own name's sake.
        let next = changes.get(index + 1);
        if next.is_some_and(|next| next.path.starts_with(&change.path)) {
            continue;
        }

        match change.kind() {
            ChangeKind::Deleted if !is_left_out[index] => drop(deleted.insert(name)),
            ChangeKind::Added => added.push((index, name)),
            _ => {}
        }
    }

    let moved = added.into_iter().filter(|(_, name)| deleted.contains(name));
    moved.map(|(index, _)| index).collect()
}

/// Each ignored change, with its path from the nearest folder that is not ignored: `.env`, or
/// `data/local.db`. A move of that folder, or of one above it, leaves this as it is.
fn ignored_names<'a>(changes: &'a [Change], by_git: &[bool]) -> Vec<(usize, &'a Path)> {
    let mut names = Vec::new();
    let mut outermost: Option<&Path> = None;

    for (index, change) in changes.iter().enumerate() {
        if !by_git[index] {
            continue;
        }
        let above = outermost.filter(|above| change.path.starts_with(above));
        let start = *outermost.insert(above.unwrap_or(&change.path));

        let name = start.parent().map(|kept| change.path.strip_prefix(kept));
        if let Some(Ok(name)) = name {
            names.push((index, name));
        }
    }
    names
}
