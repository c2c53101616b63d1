//! Finds how far the workspace is from one side of an undo record.

use super::change::Change;
use super::record::{Side, UndoRecord};
use super::tree::{Entry, Shape, Tree, is_folder, parent_of, shown};
use crate::error::{Context, Result};
use std::collections::HashSet;
use std::io;
use std::path::Path;

/// How one path stands to the side that is wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    /// It has that side already.
    Arrived,
    /// It has the other side, or is between the two.
    Due,
    /// It has neither side: the owner has changed it.
    Edited,
    /// It is a folder that must go, and holds something new.
    Filled,
    /// What it should have cannot be put there, without removing something of the owner's that
    /// the record does not know.
    Blocked,
}

pub(super) struct Found {
    pub(super) entry: Option<Entry>,
    pub(super) standing: Standing,
}

/// One finding for each of the record's steps.
pub(super) fn survey(workspace: &Tree, record: &UndoRecord, wanted: Side) -> Result<Vec<Found>> {
    let mut survey = Survey {
        workspace,
        record,
        wanted,
        known: record.steps.iter().map(|step| &*step.path).collect(),
        staying: HashSet::new(),
    };

    // Deepest first, since a folder stays if one in it does.
    let mut findings = Vec::new();
    for (index, step) in record.steps.iter().enumerate().rev() {
        let found = survey.examine(index);
        findings.push(found.context(format_args!("cannot look at {}", shown(&step.path)))?);
    }
    findings.reverse();
    Ok(findings)
}

/// What putting that side would do to a path.
pub(super) fn as_change(record: &UndoRecord, index: usize, wanted: Side, found: &Found) -> Change {
    let step = &record.steps[index];
    let with_shape = |shape: &Shape| Entry {
        shape: shape.clone(),
        ..Entry::unknown()
    };

    Change {
        path: step.path.clone(),
        before: found.entry.clone(),
        after: step.side(wanted).map(with_shape),
        is_conflict: !matches!(found.standing, Standing::Arrived | Standing::Due),
        withheld: None,
    }
}

struct Survey<'a> {
    workspace: &'a Tree,
    record: &'a UndoRecord,
    wanted: Side,
    /// The paths of the record's steps.
    known: HashSet<&'a Path>,
    /// Those of them that are folders, should go, and cannot.
    staying: HashSet<&'a Path>,
}

impl Survey<'_> {
    fn examine(&mut self, index: usize) -> io::Result<Found> {
        let path = &*self.record.steps[index].path;
        let entry = self.workspace.look(path)?;

        let standing = self.standing(index, entry.as_ref())?;
        if standing == Standing::Filled {
            self.staying.insert(path);
        }
        Ok(Found { entry, standing })
    }

    fn standing(&self, index: usize, entry: Option<&Entry>) -> io::Result<Standing> {
        let step = &self.record.steps[index];
        let matches = |side| match self.record.matches(index, side, self.workspace, entry) {
            // We would have withheld a file that cannot be read, so this is another.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(false),
            answer => answer,
        };
        if matches(self.wanted)? {
            return Ok(Standing::Arrived);
        }

        let wanted = step.side(self.wanted);
        let must_remove_folder = is_folder(entry) && !wanted.is_some_and(Shape::is_folder);
        if must_remove_folder && self.holds_something_new(&step.path)? {
            return Ok(match wanted {
                Some(_) => Standing::Blocked,
                None => Standing::Filled,
            });
        }
        if entry.is_none() && self.has_no_way_to(&step.path)? {
            return Ok(Standing::Blocked);
        }

        // A change of type leaves the path empty for a moment.
        let is_between = entry.is_none() && step.changes_type() && !self.record.is_done();
        if is_between || matches(self.wanted.other())? {
            return Ok(Standing::Due);
        }
        Ok(Standing::Edited)
    }

    fn holds_something_new(&self, folder: &Path) -> io::Result<bool> {
        let names = match self.workspace.names(folder) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(true),
            names => names?,
        };

        let mut paths = names.iter().map(|name| folder.join(name));
        Ok(paths.any(|path| !self.known.contains(&*path) || self.staying.contains(&*path)))
    }

    /// Whether a file or a link is where a folder above the path should be.
    fn has_no_way_to(&self, path: &Path) -> io::Result<bool> {
        for above in parent_of(path).ancestors() {
            // The record's own step deals with that one.
            if self.known.contains(above) {
                return Ok(false);
            }
            if let Some(entry) = self.workspace.look(above)? {
                return Ok(!entry.shape.is_folder());
            }
        }
        Ok(false)
    }
}
