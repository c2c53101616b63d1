//! The table of paths that commands must not read or change, though they lie in what is shown.
//!
//! Under full isolation a protection becomes mounts, which are called guards: one over the path,
//! and a pin on each folder on the way that commands could otherwise rename. The Landlock tier has
//! no mounts. It can only leave a path out of its grants, and only at the start.
//!
//! The table decides, and its caller applies the guards that it returns.

use super::mounts::MountTable;
use super::options::Isolation;
use super::path::ResolvedPath;
use crate::error::{Error, Result};
use crate::plan::Guard;
use crate::sys::fd;
use std::collections::BTreeSet;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Protection {
    /// Commands can read it, and cannot change, move or remove it.
    Freeze,
    /// Nor can they read it.
    Hide,
}

#[derive(Default)]
pub(crate) struct GuardTable {
    /// What to guard again if the host puts a new file in its place, in the order of guarding. A
    /// path that is both hidden and frozen has two rows.
    entries: Vec<Protected>,
    /// What is hidden within the view, free of links.
    hidden: BTreeSet<PathBuf>,
    pinned: BTreeSet<PathBuf>,
}

struct Protected {
    /// As it was named, so that its links are followed anew.
    path: PathBuf,
    protection: Protection,
    /// The file that was guarded, if there was one. Holding it keeps its number from reuse.
    file: Option<File>,
}

/// The guards for a row whose file has been replaced.
pub(crate) struct Renewal {
    pub(crate) guards: Vec<Guard>,
    row: usize,
    file: Option<File>,
}

/// What one protection comes to.
struct Needed {
    resolved: ResolvedPath,
    /// `None` if the mounts already keep commands from the path itself. The way to it may still
    /// need pins.
    guard: Option<Guard>,
}

impl GuardTable {
    pub(crate) fn hidden(&self) -> &BTreeSet<PathBuf> {
        &self.hidden
    }

    /// Protects a path before any command has run, and returns the guards for the plan.
    pub(super) fn at_start(
        &mut self,
        mounts: &MountTable,
        path: &Path,
        protection: Protection,
    ) -> Result<Vec<Guard>> {
        let Some(needed) = self.examine(mounts, path, protection)? else {
            return Ok(Vec::new());
        };

        if mounts.tier() == Isolation::Landlock {
            // The grants are made afterwards, and leave out what is hidden.
            if needed.guard.is_some() {
                self.hidden.insert(needed.resolved.end);
            }
            return Ok(Vec::new());
        }

        // A mask covers one name, and a hard link is another name.
        let target = &needed.resolved.end;
        if protection == Protection::Hide && mounts.is_writable(target) && has_other_names(target) {
            return Err(Error::invalid(
                "it has another hard link, by which commands might reach it",
            ));
        }
        Ok(self.cover(mounts, needed))
    }

    /// Protects a path in a running sandbox, and returns the guards to apply.
    pub(crate) fn while_running(
        &mut self,
        mounts: &MountTable,
        path: &Path,
        protection: Protection,
    ) -> Result<Vec<Guard>> {
        match self.examine_while_running(mounts, path, protection)? {
            Some(needed) => Ok(self.cover(mounts, needed)),
            None => Ok(Vec::new()),
        }
    }

    /// Fails as `while_running` would, and changes nothing.
    #[cfg(any(feature = "cli", test))]
    pub(crate) fn check(
        &self,
        mounts: &MountTable,
        path: &Path,
        protection: Protection,
    ) -> Result<()> {
        self.examine_while_running(mounts, path, protection)?;
        Ok(())
    }

    /// What both tiers have in common. `None` means that there is nothing to do.
    fn examine(
        &self,
        mounts: &MountTable,
        path: &Path,
        protection: Protection,
    ) -> Result<Option<Needed>> {
        let resolved = ResolvedPath::of(path)?;
        let target = &resolved.end;
        let is_below_hidden = target.parent().is_some_and(|parent| self.hides(parent));
        if mounts.tier() == Isolation::None || is_below_hidden {
            return Ok(None);
        }

        let restricts = protection == Protection::Hide || mounts.is_writable(target);
        if restricts && mounts.workspace().starts_with(target) {
            return Err(Error::invalid(
                "it cannot be protected, because the workspace lies in it",
            ));
        }
        if mounts.tier() == Isolation::Landlock && mounts.is_exposed(path) {
            return Err(beyond_landlock());
        }

        let guard = match protection {
            Protection::Hide if mounts.is_partly_shown(target) => Some(Guard::Mask(target.clone())),
            Protection::Freeze if mounts.is_writable(target) => Some(Guard::Freeze(target.clone())),
            _ => None,
        };
        Ok(Some(Needed { resolved, guard }))
    }

    fn examine_while_running(
        &self,
        mounts: &MountTable,
        path: &Path,
        protection: Protection,
    ) -> Result<Option<Needed>> {
        let Some(needed) = self.examine(mounts, path, protection)? else {
            return Ok(None);
        };
        if mounts.tier() != Isolation::Landlock {
            return Ok(Some(needed));
        }

        // Landlock cannot take a grant back.
        let was_granted = needed.guard.is_some() && !self.hidden.contains(&needed.resolved.end);
        if was_granted {
            return Err(beyond_landlock());
        }
        Ok(None)
    }

    /// Records a protection under full isolation, and returns its pins and its guard.
    fn cover(&mut self, mounts: &MountTable, needed: Needed) -> Vec<Guard> {
        // Only what exists can be mounted over.
        if !needed.resolved.end.exists() {
            return Vec::new();
        }
        if let Some(Guard::Mask(target)) = &needed.guard {
            self.hidden.insert(target.clone());
        }

        let mut guards = self.pin_the_way(mounts, &needed.resolved);
        guards.extend(needed.guard);
        guards
    }

    /// The guards that keep a path leading where it does. No step is pinned twice.
    pub(super) fn pin_the_way(&mut self, mounts: &MountTable, path: &ResolvedPath) -> Vec<Guard> {
        let mut pins = Vec::new();
        for step in &path.steps {
            let needs_a_pin = mounts.is_replaceable(step) && step.symlink_metadata().is_ok();
            if needs_a_pin && !self.pinned.contains(step) {
                self.pinned.insert(step.clone());
                pins.push(Guard::Pin(step.clone()));
            }
        }
        pins
    }

    /// Whether the path is hidden, or lies in a hidden folder.
    pub(super) fn hides(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.hidden.contains(above))
    }

    /// Adds a row for `stale` to look at, once `remember_files` has been called.
    pub(super) fn watch_from_start(&mut self, path: PathBuf, protection: Protection) {
        self.entries.push(Protected {
            path,
            protection,
            file: None,
        });
    }

    /// Notes the file at each path. Call it when the sandbox has started, since the placeholders
    /// exist only then.
    pub(crate) fn remember_files(&mut self) {
        for entry in &mut self.entries {
            entry.file = fd::locate(&entry.path).ok();
        }
    }

    /// Adds a row for a path whose guards have just been applied.
    pub(crate) fn watch(&mut self, path: &Path, protection: Protection) -> Result<()> {
        self.entries.push(Protected {
            path: std::path::absolute(path)?,
            protection,
            file: fd::locate(path).ok(),
        });
        Ok(())
    }

    pub(crate) fn rows(&self) -> Range<usize> {
        0..self.entries.len()
    }

    /// The path of one of `rows`.
    pub(crate) fn path_of(&self, row: usize) -> &Path {
        &self.entries[row].path
    }

    /// The guards that one of `rows` needs, if the host has put a new file in its place. The kernel
    /// drops a mount when that happens.
    ///
    /// The row stays stale until `renewed` is called, so a failure to apply them is not forgotten.
    pub(crate) fn stale(&mut self, mounts: &MountTable, row: usize) -> Result<Option<Renewal>> {
        let entry = &self.entries[row];
        if !entry.was_replaced() {
            return Ok(None);
        }

        // Located before it is guarded, so that a file which comes in between is stale next time.
        let file = fd::locate(&entry.path).ok();
        let path = entry.path.clone();
        let guards = self.while_running(mounts, &path, entry.protection)?;
        Ok(Some(Renewal { guards, row, file }))
    }

    /// Records that the renewal's guards have been applied.
    pub(crate) fn renewed(&mut self, renewal: Renewal) {
        self.entries[renewal.row].file = renewal.file;
    }
}

impl Protected {
    fn was_replaced(&self) -> bool {
        let Ok(present) = self.path.metadata() else {
            return false;
        };
        let Some(file) = &self.file else {
            // A link in a place that was empty is a command's, and what it leads to was never
            // meant.
            return !self.path.is_symlink();
        };

        let is_the_same = file
            .metadata()
            .is_ok_and(|guarded| guarded.dev() == present.dev() && guarded.ino() == present.ino());
        !is_the_same
    }
}

fn has_other_names(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.nlink() > 1)
}

fn beyond_landlock() -> Error {
    Error::invalid("commands can reach it, and Landlock alone cannot prevent that")
        .help("move it out of the workspace and the shared folders, or use full isolation")
}

#[cfg(test)]
mod tests;
