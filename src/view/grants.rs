//! Turns the mount table into Landlock's rules.
//!
//! Landlock can only allow. A path that is to be left out is called a gap here. A folder that holds
//! a gap is allowed piece by piece, so a file that is put in it later is not allowed at all.

use super::disk;
use super::mounts::MountTable;
use super::options::Isolation;
use crate::plan::{Grant, Mount, PlannedFile};
use crate::sys::landlock::Access;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The grants for the host's files. `secrets` are the system's files that root must not read.
pub(super) fn for_shown(
    mounts: &MountTable,
    hidden: &BTreeSet<PathBuf>,
    secrets: &[PathBuf],
) -> Vec<Grant> {
    let gaps = gaps(mounts, hidden, secrets);
    let is_hidden_gap = |path: &Path| hidden.contains(path) && gaps.contains(path);

    let mut grants = Vec::new();
    let rows = mounts.shown().iter();
    let mut rest: Vec<_> = rows.map(|(path, &mount)| (path.clone(), mount)).collect();
    while let Some((path, mount)) = rest.pop() {
        // What is shown within a private folder is granted. What is shown within a hidden one is
        // not.
        if mount == Mount::Private || gaps.contains(&path) || path.ancestors().any(is_hidden_gap) {
            continue;
        }

        // Only under full isolation do the writes to a cache stay in the sandbox.
        let is_overlay = mount == Mount::Cache && mounts.tier() == Isolation::Full;
        if mount == Mount::Write || is_overlay {
            grants.push(Grant::new(path, Access::Write));
        } else if holds_a_gap(&path, &gaps) {
            rest.extend(pieces(&path).map(|piece| (piece, mount)));
            grants.push(Grant::new(path, Access::List));
        } else {
            grants.push(Grant::new(path, Access::Read));
        }
    }
    grants
}

/// Under full isolation mounts keep the rest from view, and only the secrets are gaps as well. That
/// still holds when the host replaces one of them.
fn gaps(mounts: &MountTable, hidden: &BTreeSet<PathBuf>, secrets: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut gaps = BTreeSet::new();
    gaps.extend(secrets.iter().cloned());
    if mounts.tier() != Isolation::Landlock {
        return gaps;
    }

    gaps.extend(hidden.iter().cloned());
    for (path, &mount) in mounts.shown() {
        if mount == Mount::Private {
            gaps.insert(path.clone());
        }
    }
    gaps
}

fn holds_a_gap(folder: &Path, gaps: &BTreeSet<PathBuf>) -> bool {
    // Paths sort by their components, so what lies in a folder comes directly after it.
    let next_gap = gaps.range(folder.to_owned()..).next();
    next_gap.is_some_and(|gap| gap.starts_with(folder))
}

/// What can be granted singly in a folder. A link is left out, because its grant would go to its
/// target.
fn pieces(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    disk::entries(folder)
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        .map(|entry| entry.path())
}

/// The grants for what is the sandbox's own under full isolation.
pub(super) fn for_own_root(private_folders: &[PathBuf]) -> Vec<Grant> {
    let mut grants = Vec::new();
    for folder in private_folders {
        grants.push(Grant::new(folder, Access::Write));
    }

    grants.push(Grant::new("/", Access::List));
    grants.push(Grant::new("/dev", Access::Write));
    grants.push(Grant::new("/proc", Access::Write));
    grants
}

/// Each needs its own, since the folder that holds it may be granted piece by piece, or not at all.
pub(super) fn for_own_files(files: &[PlannedFile]) -> Vec<Grant> {
    let grant = |file: &PlannedFile| Grant::new(&file.path, Access::Read);
    files.iter().map(grant).collect()
}

/// The Landlock tier has the host's `/proc`.
pub(super) fn for_shared_proc() -> Grant {
    Grant::new("/proc", Access::Read)
}

#[cfg(test)]
mod tests;
