//! Shows the well-known parts of the installation that a folder of programs belongs to.

use super::part::{self, is_too_wide};
use super::table::{INSTALLATIONS, Layout, PARTS, PARTS_IN_THE_HOME, PROGRAM_FOLDERS};
use crate::plan::Mount;
use crate::view::disk;
use crate::view::machine::Machine;
use crate::view::mounts::MountTable;
use std::path::Path;

/// Whose word has led to a place.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NamedBy {
    Owner,
    /// A command may have written the link or the file that led here. It may have made the place
    /// too, in a run that could write there. So the links in it count for no more.
    Anybody,
}

/// `folder` holds programs, and its path is free of links.
pub(super) fn show(folder: &Path, named_by: NamedBy, machine: &Machine, mounts: &mut MountTable) {
    let mut parts = parts_around(folder);
    if parts.is_empty() {
        parts = parts_beside(folder, machine);
    }

    for Part { root, name } in parts {
        let path = root.join(name);
        let stays_inside = || disk::real_path(&path).is_some_and(|real| real.starts_with(root));
        if named_by == NamedBy::Owner || stays_inside() {
            part::show(&path, Mount::Read, machine, mounts);
        }
    }
}

struct Part<'a> {
    /// The installation's top folder.
    root: &'a Path,
    name: &'static str,
}

/// The parts of the installations that the folder lies deep within.
fn parts_around(folder: &Path) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    for row in INSTALLATIONS {
        if let Layout::Within(name) = row.sign
            && let Some(outermost) = folder.ancestors().filter(|it| it.ends_with(name)).last()
            && let Some(root) = outermost.parent()
        {
            parts.extend(row.parts.iter().map(|name| Part { root, name }));
        }
    }
    parts
}

/// The parts of the installation whose `bin`, or the like, the folder is.
fn parts_beside<'a>(folder: &'a Path, machine: &Machine) -> Vec<Part<'a>> {
    let holds_programs = PROGRAM_FOLDERS.iter().any(|name| folder.ends_with(name));
    let Some(root) = folder.parent().filter(|_| holds_programs) else {
        return Vec::new();
    };

    let is_personal = is_too_wide(root, machine) || root == machine.home.join(".local");
    if is_personal {
        return PARTS_IN_THE_HOME.map(|name| Part { root, name }).into();
    }

    let mut names = PARTS.to_vec();
    for row in INSTALLATIONS {
        if let Layout::Has(sign) = row.sign
            && root.join(sign).exists()
        {
            names.extend(row.parts);
        }
    }
    names.iter().map(|name| Part { root, name }).collect()
}
