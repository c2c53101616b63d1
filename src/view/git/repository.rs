//! The list of what is to be guarded, which takes only what commands could change.

use super::bounds::{self, Allowance, refusal};
use super::reader::{Pointer, Reader};
use crate::error::Result;
use crate::plan::Placeholder;
use crate::view::disk;
use crate::view::machine::Machine;
use crate::view::mounts::MountTable;
use crate::view::path::ResolvedPath;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// What is to be guarded, of all the repositories together.
#[derive(Default)]
pub(in crate::view) struct Repository {
    pub(in crate::view) frozen: Vec<PathBuf>,
    /// Frozen too, and made for the run if they are missing.
    pub(in crate::view) placeholders: Vec<Placeholder>,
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
    considered: BTreeSet<PathBuf>,
    guards: Allowance,
}

impl<'a> Survey<'a> {
    pub(super) fn new(machine: &'a Machine, mounts: &'a MountTable, reader: Reader) -> Self {
        Self {
            machine,
            mounts,
            reader,
            found: Repository::default(),
            considered: BTreeSet::new(),
            guards: bounds::GUARDS,
        }
    }

    /// Lists a path, if commands could change it or where it leads.
    pub(super) fn guard(&mut self, path: &Path, if_missing: IfMissing) -> Result<()> {
        if !self.considered.insert(path.into()) {
            return Ok(());
        }
        let resolved = self.reader.resolve(path)?;
        if !self.is_exposed(&resolved) {
            return Ok(());
        }
        self.guards.spend(1, path)?;

        let is_writable = self.mounts.is_writable(&resolved.end);
        if is_writable && self.mounts.workspace().starts_with(&resolved.end) {
            let cause = "git runs or obeys what is there, and the workspace lies in it";
            return Err(refusal(path, cause).help("keep the hooks in a folder of their own"));
        }

        // Nothing can be made below a file, for as long as that stays.
        if let Some(file) = file_on_the_way(&resolved.end) {
            self.found.frozen.push(file.into());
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

    fn is_exposed(&self, resolved: &ResolvedPath) -> bool {
        let mut steps = resolved.steps.iter();
        steps.any(|step| self.mounts.is_replaceable(step)) || self.mounts.is_writable(&resolved.end)
    }

    /// Refuses the start over a path that cannot be checked, if that may be a command's doing.
    /// Otherwise the owner's git is stopped by it as we are.
    pub(super) fn cannot_check(&mut self, path: &Path, cause: impl Display) -> Result<()> {
        let resolved = self.reader.resolve(path)?;
        if !self.is_exposed(&resolved) || self.is_closed_by_another_user(&resolved.end) {
            return Ok(());
        }
        Err(refusal(path, cause).help("look at it, and then mend or remove it"))
    }

    /// Whether the path lies in a folder that commands can neither enter nor `chmod`, such as a
    /// database's.
    fn is_closed_by_another_user(&self, path: &Path) -> bool {
        for above in path.ancestors() {
            if let Ok(metadata) = above.metadata() {
                let is_closed = metadata.is_dir() && above.join(".").metadata().is_err();
                return is_closed && metadata.uid() != self.machine.uid;
            }
        }
        false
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

fn file_on_the_way(path: &Path) -> Option<&Path> {
    let nearest = path.ancestors().skip(1).find(|above| above.exists())?;
    if nearest.is_dir() {
        return None;
    }
    Some(nearest)
}
