//! Looks at the files as commands see them.
//!
//! The owner may move the workspace during a run, and commands then still see it at its old path.
//! So once the sandbox runs, what it shows is looked up from a descriptor of its root.

use super::mounts::MountTable;
use crate::sys::fd::{self, Status};
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
pub(crate) struct Sight<'a> {
    pub(crate) mounts: &'a MountTable,
    /// The sandbox's root. Before there is a sandbox, it is the host's.
    pub(crate) root: &'a File,
}

impl Sight<'_> {
    /// `None` means that nothing is there. An error means that we cannot tell.
    pub(super) fn look(&self, path: &Path) -> io::Result<Option<Status>> {
        match fd::find(self.root, path)? {
            Some(file) => Ok(Some(Status::of(&file)?)),
            None => Ok(None),
        }
    }

    /// The way to a protected path may pass through what commands cannot see, or what is `hidden`.
    /// Such a link is read on the host.
    pub(super) fn read_link(&self, path: &Path, hidden: &BTreeSet<PathBuf>) -> io::Result<PathBuf> {
        if self.mounts.is_shown(path) && !lies_below(path, hidden) {
            fd::read_link(self.root, path)
        } else {
            path.read_link()
        }
    }
}

/// Whether the path lies in one of the folders, and is not that folder itself.
pub(super) fn lies_below(path: &Path, folders: &BTreeSet<PathBuf>) -> bool {
    let mut above = path.ancestors().skip(1);
    above.any(|folder| folders.contains(folder))
}
