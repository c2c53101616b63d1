//! One path at which a stage differs from its workspace.

use super::path_set::PathSet;
use super::tree::{Entry, EntryType, Shape, is_folder, shown};
use crate::error::{Error, ErrorKind};
use std::cmp::Ordering;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// How many paths the message of a conflict names.
const NAMED_CONFLICTS: usize = 5;

/// A path at which a [`Stage`](crate::Stage) differs from its workspace.
#[derive(Clone, Debug)]
pub struct Change {
    pub(super) path: PathBuf,
    /// What the workspace has.
    pub(super) before: Option<Entry>,
    /// What the stage has.
    pub(super) after: Option<Entry>,
    pub(super) is_conflict: bool,
    pub(super) withheld: Option<Withheld>,
}

/// What a [`Change`] does to the workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeKind {
    /// The workspace has nothing at the path.
    Added,
    /// The type, the bytes, a link's target or the permissions differ.
    Modified,
    /// The stage has nothing at the path.
    Deleted,
}

/// Why a [`Change`] is never applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Withheld {
    /// Your git would run or obey it.
    Git,
    /// It is a socket, a pipe or a device, or its name cannot be used.
    Special,
    /// You cannot open it, on one side or the other.
    Unreadable,
    /// It is the command's default config or state folder, which later runs would obey.
    Config,
}

impl Change {
    /// The path from the workspace's top. A command chose it, so escape it before you print it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the path is added, modified or deleted.
    pub fn kind(&self) -> ChangeKind {
        match (&self.before, &self.after) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        }
    }

    /// Whether the path changed in the workspace too, since the start of the run that first
    /// changed it.
    pub fn is_conflict(&self) -> bool {
        self.is_conflict && self.withheld.is_none()
    }

    /// Why the change is never applied, if it is not.
    pub fn withheld(&self) -> Option<Withheld> {
        self.withheld
    }

    /// The type of what the change leaves at the path, or of what it deletes.
    #[cfg(feature = "cli")]
    pub(crate) fn entry_type(&self) -> EntryType {
        let entry = self.after.as_ref().or(self.before.as_ref());
        entry.map_or(EntryType::Other, |entry| entry.shape.entry_type)
    }

    pub(super) fn leaves_folder(&self) -> bool {
        is_folder(self.after.as_ref())
    }

    pub(super) fn removes_folder(&self) -> bool {
        is_folder(self.before.as_ref()) && !self.leaves_folder()
    }

    /// One for each side that has something at the path.
    pub(super) fn shapes(&self) -> impl Iterator<Item = &Shape> {
        let entries = self.before.iter().chain(&self.after);
        entries.map(|entry| &entry.shape)
    }

    pub(super) fn link_targets(&self) -> impl Iterator<Item = &OsStr> {
        self.shapes().filter_map(Shape::target_text)
    }

    pub(super) fn has_on_either_side(&self, entry_type: EntryType) -> bool {
        self.shapes().any(|shape| shape.entry_type == entry_type)
    }
}

pub(super) fn paths_of<'a>(changes: impl Iterator<Item = &'a Change>) -> PathSet {
    PathSet::new(changes.map(|change| change.path.clone()).collect())
}

/// Puts changes in the order in which they are shown, which is that of their paths' bytes.
pub(super) fn sort_for_people(changes: &mut [Change]) {
    sort_by_path(changes, |one, other| one.as_os_str().cmp(other.as_os_str()));
}

/// `order` is no closure, so that the binary has one copy of the sort.
pub(super) fn sort_by_path(changes: &mut [Change], order: fn(&Path, &Path) -> Ordering) {
    changes.sort_by(|one, other| order(&one.path, &other.path));
}

/// How an apply or an undo ended, if nothing failed.
pub(crate) enum Attempt {
    /// What was done to the workspace.
    Done(Vec<Change>),
    /// Nothing was written, because of these conflicts.
    Refused(Vec<Change>, Error),
}

impl Attempt {
    pub(super) fn done(mut changes: Vec<Change>) -> Self {
        sort_for_people(&mut changes);
        Self::Done(changes)
    }

    /// `cause` is followed by the first few paths.
    pub(super) fn refused(mut conflicts: Vec<Change>, cause: &str, help: &str) -> Self {
        sort_for_people(&mut conflicts);

        let first_few = conflicts.iter().take(NAMED_CONFLICTS);
        let mut names: Vec<_> = first_few.map(|change| shown(&change.path)).collect();
        if conflicts.len() > NAMED_CONFLICTS {
            names.push(format!("and {} more", conflicts.len() - NAMED_CONFLICTS));
        }

        let message = format!("{cause}: {}", names.join(", "));
        let error = Error::new(ErrorKind::Conflict, message).help(help);
        Self::Refused(conflicts, error)
    }

    pub(super) fn into_result(self) -> Result<Vec<Change>, Error> {
        match self {
            Self::Done(changes) => Ok(changes),
            Self::Refused(_, error) => Err(error),
        }
    }
}
