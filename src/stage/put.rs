//! Makes the workspace match one side of an undo record. Apply, undo and their rollbacks all
//! end here.

use super::clock;
use super::durability::Durability;
use super::record::{Side, Step, UndoRecord};
use super::seen::Stamp;
use super::survey::{Found, Standing};
use super::tree::{Entry, Shape, Tree, is_folder, parent_of, shown};
use super::write::{self, Draft};
use crate::error::{Context, Error, ErrorKind, Result};
use std::collections::BTreeSet;
use std::path::Path;

/// One write. A step whose path changes between a folder and something else takes two.
#[derive(Clone, Copy)]
struct Move {
    index: usize,
    /// Whether it empties the path, or gives it what the wanted side has.
    is_removal: bool,
}

/// Going forward, removals come first, deepest first; then the rest, each folder before what is
/// in it. Going back takes the same way in reverse. So a rollback never needs more room on the
/// disk than the apply had at that point.
fn moves(steps: &[Step], wanted: Side) -> Vec<Move> {
    let mut moves = Vec::new();
    for (index, step) in steps.iter().enumerate().rev() {
        if step.side(Side::After).is_none() || step.changes_type() {
            let is_removal = wanted == Side::After;
            moves.push(Move { index, is_removal });
        }
    }
    for (index, step) in steps.iter().enumerate() {
        if step.side(Side::After).is_some() {
            let had_nothing = step.side(Side::Before).is_none() || step.changes_type();
            let is_removal = wanted == Side::Before && had_nothing;
            moves.push(Move { index, is_removal });
        }
    }

    if wanted == Side::Before {
        moves.reverse();
    }
    moves
}

pub(super) struct Put<'a> {
    pub(super) workspace: &'a Tree,
    pub(super) record: &'a UndoRecord,
    pub(super) wanted: Side,
    /// What was at each step's path.
    pub(super) findings: &'a [Found],
    /// Whether to overwrite the paths that have neither side. Otherwise they are left alone.
    pub(super) force: bool,
}

impl Put<'_> {
    pub(super) fn run(&self) -> Result<()> {
        let steps = &self.record.steps;
        let durability = Durability::for_files(steps.len());
        self.open_up_folders()?;

        for next in moves(steps, self.wanted) {
            if self.is_to_be_written(next.index) {
                let path = shown(&steps[next.index].path);
                let made = self.make(next, durability);
                made.context(format_args!("cannot write {path}"))?;
            }
        }
        self.settle(durability).context("cannot sync the workspace")
    }

    pub(super) fn is_to_be_written(&self, index: usize) -> bool {
        match self.findings[index].standing {
            Standing::Due => true,
            Standing::Edited => self.force,
            Standing::Arrived | Standing::Filled | Standing::Blocked => false,
        }
    }

    /// A read-only folder that is to be changed or removed must be writable first.
    fn open_up_folders(&self) -> Result<()> {
        for (index, step) in self.record.steps.iter().enumerate() {
            let entry = self.findings[index].entry.as_ref();
            if let Some(entry) = entry.filter(|entry| entry.shape.is_folder())
                && self.is_to_be_written(index)
            {
                let folder = self.workspace.folder(&step.path);
                let opened = folder.and_then(|folder| write::set_mode(&folder, entry.shape.mode));
                opened.context(format_args!("cannot write {}", shown(&step.path)))?;
            }
        }
        Ok(())
    }

    fn make(&self, next: Move, durability: Durability) -> Result<()> {
        let step = &self.record.steps[next.index];
        match step.side(self.wanted) {
            Some(shape) if !next.is_removal => self.place(next.index, shape, durability),
            _ => self.remove(next.index),
        }
    }

    fn remove(&self, index: usize) -> Result<()> {
        let step = &self.record.steps[index];
        let present = self.look_again(index)?;

        // The owner has made the wanted folder already, and only its mode is left to set.
        let wants_folder = step.side(self.wanted).is_some_and(Shape::is_folder);
        let can_stay = wants_folder && is_folder(present.as_ref());
        if present.is_some() && !can_stay {
            write::remove(self.workspace, &step.path)?;
        }
        Ok(())
    }

    fn place(&self, index: usize, shape: &Shape, durability: Durability) -> Result<()> {
        let path = &self.record.steps[index].path;

        // A rename cannot put a folder in the place of something else, or the reverse.
        if let Some(present) = self.look_again(index)? {
            match (present.shape.is_folder(), shape.is_folder()) {
                (true, true) => {
                    return Ok(write::set_mode(&self.workspace.folder(path)?, shape.mode)?);
                }
                (false, false) => {}
                _ => write::remove(self.workspace, path)?,
            }
        }

        write::make_folders_above(self.workspace, path)?;
        let draft = if shape.is_file() {
            let bytes = self.record.content(index, self.wanted)?;
            Draft::file(self.workspace, path, shape, &bytes, durability)?
        } else {
            Draft::link_or_folder(self.workspace, path, shape)?
        };

        // The copy may have taken a while.
        self.look_again(index)?;
        Ok(draft.place(path)?)
    }

    /// What is at the path now. The owner's editor may be at work, so it is an error if that is
    /// anything but nothing, what was found, or what the record has a copy of.
    fn look_again(&self, index: usize) -> Result<Option<Entry>> {
        let now = self.workspace.look(&self.record.steps[index].path)?;
        let found = self.findings[index].entry.as_ref();

        // We have changed a folder's mode ourselves, and only an empty one can be removed.
        let is_same_folder = is_folder(found) && is_folder(now.as_ref());
        if now.is_none() || is_same_folder || Stamp::of(now.as_ref()) == Stamp::of(found) {
            return Ok(now);
        }

        // Replacing one name of a file changes the stamp of its others.
        let side = self.wanted.other();
        if self
            .record
            .matches(index, side, self.workspace, now.as_ref())?
        {
            return Ok(now);
        }
        Err(Error::new(ErrorKind::Conflict, "it has just changed"))
    }

    fn settle(&self, durability: Durability) -> Result<()> {
        if durability == Durability::EachFile {
            for path in folders_of(self.record) {
                // It may be one that was removed.
                if let Ok(folder) = self.workspace.open_folder(path) {
                    durability.wrote(&folder)?;
                }
            }
        }
        let top = self.workspace.open_folder(Path::new(""))?;
        durability.finish(&top)?;

        // Running stages look again when the top has changed. And once the clock has moved on, the
        // owner's next edit of a file that we wrote gives it a new stamp.
        Ok(clock::touch_until_tick(&top)?)
    }
}

/// The folders in which the record's paths lie.
pub(super) fn folders_of(record: &UndoRecord) -> BTreeSet<&Path> {
    let steps = record.steps.iter();
    steps.map(|step| parent_of(&step.path)).collect()
}
