//! The list of what is to be guarded, which takes only what commands could change.

use super::bounds::{self, Allowance, refusal};
use super::reader::{Pointer, Reader};
use crate::error::Result;
use crate::plan::Placeholder;
use crate::view::disk;
use crate::view::machine::Machine;
use crate::view::mounts::MountTable;
use crate::view::path::ResolvedPath;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

/// What is to be guarded, of all the repositories together.
#[derive(Default)]
pub(in crate::view) struct Repository {
    pub(in crate::view) frozen: Vec<PathBuf>,
    /// Frozen too, and made for the run if they are missing.
    pub(in crate::view) placeholders: Vec<Placeholder>,
    /// What git would run or obey if it were made, and can have no placeholder. So it is not
    /// guarded, but a stage withholds it.
    pub(in crate::view) absent: BTreeSet<PathBuf>,
    /// Each checkout and git folder, and all that lies above one. They are free of links.
    pub(in crate::view) folders: BTreeSet<PathBuf>,
    pub(in crate::view) warnings: Vec<String>,
}

/// What stands in for a path that is missing.
#[derive(Clone, Copy)]
pub(super) enum IfMissing {
    Nothing,
    Folder,
    File(&'static str),
}

/// Looks at the disk, and collects the result.
pub(super) struct Survey<'a> {
    pub(super) machine: &'a Machine,
    pub(super) mounts: &'a MountTable,
    pub(super) reader: Reader,
    pub(super) found: Repository,
    /// Where each guarded path leads, in the order in which they were listed.
    pub(super) targets: Vec<PathBuf>,
    considered: BTreeSet<PathBuf>,
    /// What the guards will freeze or pin, apart from the folders on the way.
    held: BTreeSet<PathBuf>,
    /// The links on the way to a path that leads nowhere, each with that path.
    loose_links: BTreeMap<PathBuf, PathBuf>,
    guards: Allowance,
}

impl<'a> Survey<'a> {
    pub(super) fn new(machine: &'a Machine, mounts: &'a MountTable, reader: Reader) -> Self {
        Self {
            machine,
            mounts,
            reader,
            found: Repository::default(),
            targets: Vec::new(),
            considered: BTreeSet::new(),
            held: BTreeSet::new(),
            loose_links: BTreeMap::new(),
            guards: bounds::GUARDS,
        }
    }

    /// Notes a checkout or a git folder, whose path is free of links.
    pub(super) fn note_folder(&mut self, folder: &Path) {
        for above in folder.ancestors() {
            if !self.found.folders.insert(above.into()) {
                break;
            }
        }
    }

    /// Lists a path, if commands could change it or where it leads.
    pub(super) fn guard(&mut self, path: &Path, if_missing: IfMissing) -> Result<()> {
        if !self.considered.insert(path.into()) {
            return Ok(());
        }
        let resolved = self.reader.resolve(path)?;
        if !self.mounts.can_change(&resolved) {
            return Ok(());
        }
        self.guards.spend(1, path)?;
        self.targets.push(resolved.end.clone());

        let is_writable = self.mounts.is_writable(&resolved.end);
        if is_writable && self.mounts.workspace().starts_with(&resolved.end) {
            let cause = "git runs or obeys what is there, and the workspace lies in it";
            return Err(refusal(path, cause).help("keep the hooks in a folder of their own"));
        }

        for step in &resolved.steps {
            self.guard_step(step, &resolved.end)?;
        }

        // Nothing can be made below a file, for as long as that stays.
        let is_below_file = resolved.end.ancestors().skip(1).any(is_no_folder);
        let can_be_made = is_writable && !is_below_file;
        self.note_links(path, &resolved, can_be_made || resolved.end.exists());
        if is_below_file {
            return Ok(());
        }

        let text = match if_missing {
            IfMissing::Folder if is_writable => None,
            IfMissing::File(text) if is_writable => Some(text.into()),
            _ => {
                self.found.frozen.push(path.into());
                return Ok(());
            }
        };
        self.found.placeholders.push(Placeholder {
            path: path.into(),
            text,
        });
        Ok(())
    }

    /// Guards a step at which the way ends today, and could be made to go on.
    fn guard_step(&mut self, step: &Path, end: &Path) -> Result<()> {
        if !self.mounts.is_replaceable(step) || step.is_symlink() {
            return Ok(());
        }

        // A missing step that `..` leaves again could be made as a link.
        let is_missing_detour = !end.starts_with(step) && !step.exists();
        if is_no_folder(step) {
            self.guard(step, IfMissing::Nothing)?;
        } else if is_missing_detour {
            self.guard(step, IfMissing::Folder)?;
        }
        Ok(())
    }

    /// The links on the way to a path are pinned only if something is at its end.
    fn note_links(&mut self, path: &Path, resolved: &ResolvedPath, has_an_end: bool) {
        if has_an_end {
            self.held.insert(resolved.end.clone());
        }

        for link in &resolved.links {
            if has_an_end {
                self.held.insert(link.path.clone());
            } else if self.mounts.is_replaceable(&link.path) {
                self.loose_links.insert(link.path.clone(), path.into());
            }
        }
    }

    pub(super) fn finish(self) -> Result<Repository> {
        for (link, path) in &self.loose_links {
            if !link.ancestors().any(|above| self.held.contains(above)) {
                let cause = "it leads nowhere, through a link that commands could replace";
                return Err(refusal(path, cause).help("mend or remove the link"));
            }
        }
        Ok(self.found)
    }

    /// Refuses the start over a path that cannot be checked, if that may be a command's doing.
    /// Otherwise the owner's git is stopped by it as we are.
    pub(super) fn cannot_check(&mut self, path: &Path, cause: impl Display) -> Result<()> {
        let resolved = self.reader.resolve(path)?;
        if !self.mounts.can_change(&resolved)
            || disk::is_closed_for_good(&resolved.end, self.machine.uid)
        {
            return Ok(());
        }
        Err(refusal(path, cause).help("look at it, and then mend or remove it"))
    }

    /// What is at the path, after its links.
    pub(super) fn look_at(&mut self, path: &Path) -> Result<Option<Metadata>> {
        match path.metadata() {
            Ok(metadata) => Ok(Some(metadata)),
            Err(error) if disk::is_absence(&error) => Ok(None),
            Err(error) => {
                self.cannot_check(path, error)?;
                Ok(None)
            }
        }
    }

    /// What a file such as `.git` says, which may be a relative path.
    pub(super) fn pointer(&mut self, file: &Path) -> Result<Option<PathBuf>> {
        match self.reader.pointer(file)? {
            Pointer::To(target) => Ok(Some(target)),
            Pointer::Missing => Ok(None),
            Pointer::Unreadable(cause) => {
                self.cannot_check(file, cause)?;
                Ok(None)
            }
        }
    }

    pub(super) fn subfolders(&mut self, folder: &Path) -> Result<Vec<PathBuf>> {
        let listing = self.reader.subfolders(folder)?;
        self.accept_listing(folder, listing)
    }

    pub(super) fn accept_listing(
        &mut self,
        folder: &Path,
        listing: io::Result<Vec<PathBuf>>,
    ) -> Result<Vec<PathBuf>> {
        match listing {
            Ok(paths) => Ok(paths),
            Err(error) => {
                self.cannot_check(folder, error)?;
                Ok(Vec::new())
            }
        }
    }
}

fn is_no_folder(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_dir())
}
