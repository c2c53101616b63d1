//! Finds the changes that a patch does not show, or not wholly.

use super::header::GitMode;
use crate::stage::change::{Change, Withheld, paths_of};
use crate::stage::tree::{Entry, Shape, is_folder};

/// What a new file or folder gets under the usual umasks, 022 and 002.
const USUAL_FILE_MODES: [u32; 4] = [0o644, 0o664, 0o755, 0o775];
const USUAL_FOLDER_MODES: [u32; 2] = [0o755, 0o775];
const MAY_RUN: u32 = 0o111;

/// What a patch cannot say of a change.
#[derive(Clone, Copy)]
pub(crate) enum Omission {
    Withheld(Withheld),
    /// A folder comes or goes, and no file in it implies that.
    EmptyFolder,
    /// The path gets these permissions.
    Permissions(u32),
}

pub(crate) fn omissions(changes: &[Change]) -> Vec<(&Change, Omission)> {
    let has_section = |change: &&Change| {
        change.withheld.is_none() && change.shapes().any(|shape| GitMode::of(shape).is_some())
    };
    let in_patch = paths_of(changes.iter().filter(has_section));

    let mut found = Vec::new();
    for change in changes {
        if let Some(reason) = change.withheld {
            found.push((change, Omission::Withheld(reason)));
            continue;
        }

        let folder_comes_or_goes = is_folder(change.before.as_ref()) != change.leaves_folder();
        if folder_comes_or_goes && !in_patch.has_one_below(&change.path) {
            found.push((change, Omission::EmptyFolder));
        }

        if let Some(after) = &change.after
            && !are_permissions_shown(change.before.as_ref(), &after.shape)
        {
            found.push((change, Omission::Permissions(after.shape.mode)));
        }
    }
    found
}

/// Whether a reader of the patch would expect the permissions that the path gets.
fn are_permissions_shown(before: Option<&Entry>, after: &Shape) -> bool {
    let is_usual = match GitMode::of(after) {
        Some(GitMode::Link) => return true,
        Some(_) => USUAL_FILE_MODES.contains(&after.mode),
        None => USUAL_FOLDER_MODES.contains(&after.mode),
    };

    let before = before.map(|entry| &entry.shape);
    let Some(before) = before.filter(|before| before.entry_type == after.entry_type) else {
        return is_usual;
    };

    let changed_bits = before.mode ^ after.mode;
    let has_mode_lines = GitMode::of(before) != GitMode::of(after);
    changed_bits == 0 || (has_mode_lines && is_usual && changed_bits & !MAY_RUN == 0)
}
