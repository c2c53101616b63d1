//! Shows the well-known parts of the installation that a folder of programs belongs to.

use super::part::{self, is_too_wide};
use super::table::{INSTALLATIONS, Layout, PARTS, PARTS_IN_THE_HOME, PROGRAM_FOLDERS};
use crate::plan::Mount;
use crate::view::machine::Machine;
use crate::view::mounts::MountTable;
use std::path::{Path, PathBuf};

/// `folder` holds programs, and its path is free of links.
pub(super) fn show(folder: &Path, machine: &Machine, mounts: &mut MountTable) {
    let mut parts = parts_around(folder);
    if parts.is_empty() {
        parts = parts_beside(folder, machine);
    }

    for path in parts {
        part::show(&path, Mount::Read, machine, mounts);
    }
}

/// The parts of the installations that the folder lies deep within.
fn parts_around(folder: &Path) -> Vec<PathBuf> {
    let mut parts = Vec::new();
    for row in INSTALLATIONS {
        if let Layout::Within(name) = row.sign
            && let Some(outermost) = folder.ancestors().filter(|it| it.ends_with(name)).last()
        {
            parts.extend(row.parts.iter().map(|part| outermost.with_file_name(part)));
        }
    }
    parts
}

/// The parts of the installation whose `bin`, or the like, the folder is.
fn parts_beside(folder: &Path, machine: &Machine) -> Vec<PathBuf> {
    let holds_programs = PROGRAM_FOLDERS.iter().any(|name| folder.ends_with(name));
    let Some(root) = folder.parent().filter(|_| holds_programs) else {
        return Vec::new();
    };

    let is_personal = is_too_wide(root, machine) || root == machine.home.join(".local");
    if is_personal {
        return PARTS_IN_THE_HOME.map(|name| root.join(name)).into();
    }

    let mut names = PARTS.to_vec();
    for row in INSTALLATIONS {
        if let Layout::Has(sign) = row.sign
            && root.join(sign).exists()
        {
            names.extend(row.parts);
        }
    }
    names.iter().map(|name| root.join(name)).collect()
}
