//! Undo records. One holds both versions of every path of an apply, and is on the disk before
//! the workspace is touched. So however an apply ends, the workspace can be put either way.

use super::change::Change;
use super::content;
use super::durability::Durability;
use super::folder::{Lock, StageFolder, UNDO, read_json, write_json};
use super::scan::Sides;
use super::seen::Stamp;
use super::tree::{Entry, Shape, Tree, shown};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::{private_folder, sys};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

const STEPS: &str = "steps.json";
/// It is there while the workspace is known to have all of the side `after`.
const DONE: &str = "done";
/// The name of a record that is being made or removed.
const ASIDE: &str = "aside";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Before,
    After,
}

impl Side {
    pub(super) fn other(self) -> Self {
        match self {
            Self::Before => Self::After,
            Self::After => Self::Before,
        }
    }

    fn folder_name(self) -> &'static str {
        match self {
            Self::Before => "before",
            Self::After => "after",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Step {
    pub(super) path: PathBuf,
    before: Option<Shape>,
    after: Option<Shape>,
    /// The apply overwrote a conflict here, which is one again after an undo.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) forced: bool,
}

impl Step {
    fn of(change: &Change) -> Self {
        Self {
            path: change.path.clone(),
            before: change.before.as_ref().map(|entry| entry.shape.clone()),
            after: change.after.as_ref().map(|entry| entry.shape.clone()),
            forced: change.is_conflict(),
        }
    }

    /// Whether a folder takes the place of something else, or the reverse.
    pub(super) fn changes_type(&self) -> bool {
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => before.is_folder() != after.is_folder(),
            _ => false,
        }
    }

    pub(super) fn side(&self, side: Side) -> Option<&Shape> {
        match side {
            Side::Before => self.before.as_ref(),
            Side::After => self.after.as_ref(),
        }
    }
}

pub(super) struct UndoRecord {
    path: PathBuf,
    /// A folder comes before what is in it. A file's index here names its copies.
    pub(super) steps: Vec<Step>,
}

impl UndoRecord {
    /// Copies both versions of each change, as the stage's latest record.
    pub(super) fn create(
        folder: &StageFolder,
        sides: &Sides,
        changes: &[Change],
        _: &Lock,
    ) -> Result<Self> {
        let all = folder.join(UNDO);
        let number = latest_number(&all)?.map_or(1, |latest| latest.saturating_add(1));
        let mut record = Self {
            path: cleared_aside(&all)?,
            steps: changes.iter().map(Step::of).collect(),
        };

        if let Err(error) = record.fill(sides, changes) {
            let _ = sys::remove_tree(&record.path);
            return Err(error);
        }

        let place = all.join(number.to_string());
        fs::rename(&record.path, &place).context("cannot save the undo record")?;
        record.path = place;

        sync_folder(&all)?;
        sync_folder(folder.path())?;
        Ok(record)
    }

    fn fill(&self, sides: &Sides, changes: &[Change]) -> Result<()> {
        let durability = Durability::for_files(changes.len());

        for side in [Side::Before, Side::After] {
            let copies = self.path.join(side.folder_name());
            private_folder::make(&copies)?;

            for (index, change) in changes.iter().enumerate() {
                let (tree, entry) = match side {
                    Side::Before => (&sides.workspace, &change.before),
                    Side::After => (&sides.stage, &change.after),
                };
                if let Some(entry) = entry.as_ref().filter(|entry| entry.shape.is_file()) {
                    let copy = copies.join(index.to_string());
                    let saved = save(tree, &change.path, entry, &copy, durability);
                    saved.context(format_args!("cannot save {} for undo", shown(&change.path)))?;
                }
            }
            durability.wrote(&File::open(&copies)?)?;
        }

        write_json(&self.path.join(STEPS), &self.steps)?;
        durability.finish(&File::open(&self.path)?)?;
        sync_folder(&self.path)
    }

    pub(super) fn latest(folder: &StageFolder) -> Result<Option<Self>> {
        latest_path(folder)?.map(Self::read).transpose()
    }

    /// Each is read when its turn comes.
    #[cfg(feature = "cli")]
    pub(super) fn all(folder: &StageFolder) -> Result<impl Iterator<Item = Result<Self>>> {
        let all = folder.join(UNDO);
        let numbers = numbers(&all)?.into_iter();
        Ok(numbers.map(move |number| Self::read(all.join(number.to_string()))))
    }

    fn read(path: PathBuf) -> Result<Self> {
        let damaged = || Error::invalid(format!("the undo record {} is damaged", shown(&path)));

        let steps: Vec<Step> = read_json(&path.join(STEPS))?.ok_or_else(damaged)?;
        if !steps.iter().all(|step| is_plain(&step.path)) {
            return Err(damaged());
        }
        Ok(Self { path, steps })
    }

    /// The copy of the file that a step has on one side.
    pub(super) fn content(&self, index: usize, side: Side) -> io::Result<File> {
        File::open(self.path.join(side.folder_name()).join(index.to_string()))
    }

    /// Whether `found`, which is at the step's path, is what the step has on that side.
    pub(super) fn matches(
        &self,
        index: usize,
        side: Side,
        workspace: &Tree,
        found: Option<&Entry>,
    ) -> io::Result<bool> {
        let step = &self.steps[index];
        match (step.side(side), found) {
            (None, None) => Ok(true),
            (Some(shape), Some(found)) if shape.is_met_by(&found.shape) => {
                if !shape.is_file() {
                    return Ok(true);
                }
                let file = workspace.open_file(&step.path)?;
                content::are_equal(&self.content(index, side)?, &file)
            }
            _ => Ok(false),
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.path.join(DONE).exists()
    }

    pub(super) fn mark_done(&self) -> Result<()> {
        File::create(self.path.join(DONE)).context("cannot mark the apply as done")?;
        sync_folder(&self.path)
    }

    pub(super) fn mark_not_done(&self) -> Result<()> {
        fs::remove_file(self.path.join(DONE)).context("cannot mark the apply as undone")?;
        sync_folder(&self.path)
    }

    /// It is renamed first, so that no half of a record is ever found under a number.
    pub(super) fn remove(self) -> Result<()> {
        let all = self.path.parent().unwrap_or(&self.path);
        let aside = cleared_aside(all)?;
        fs::rename(&self.path, &aside).context("cannot remove the undo record")?;
        sync_folder(all)?;

        // What is left goes at the next apply or undo.
        let _ = sys::remove_tree(&aside);
        Ok(())
    }
}

/// Whether an apply or an undo has stopped half way.
pub(super) fn is_interrupted(folder: &StageFolder) -> Result<bool> {
    Ok(latest_path(folder)?.is_some_and(|path| !path.join(DONE).exists()))
}

/// Its record is the only way back to a whole workspace, so nothing else may be done first.
pub(super) fn refuse_if_interrupted(folder: &StageFolder, _: &Lock) -> Result<()> {
    if !is_interrupted(folder)? {
        return Ok(());
    }

    let path = shown(folder.path());
    let cause = format!("an apply or undo of the stage {path} was interrupted");
    Err(Error::invalid(cause).help("`stage undo` takes it back, and `stage apply` starts again"))
}

/// Copies a file, and checks that it is the very version that the scan met.
fn save(tree: &Tree, path: &Path, met: &Entry, copy: &Path, durability: Durability) -> Result<()> {
    let original = tree.open_file(path)?;
    let copy = File::create_new(copy)?;
    content::copy(&original, &copy)?;

    let now = Entry::of_open(&original)?;
    if Stamp::of(Some(&now)) != Stamp::of(Some(met)) {
        return Err(Error::new(ErrorKind::Conflict, "it has just changed"));
    }
    Ok(durability.wrote(&copy)?)
}

fn latest_path(folder: &StageFolder) -> Result<Option<PathBuf>> {
    let all = folder.join(UNDO);
    Ok(latest_number(&all)?.map(|number| all.join(number.to_string())))
}

fn latest_number(all: &Path) -> Result<Option<u64>> {
    Ok(numbers(all)?.into_iter().max())
}

fn numbers(all: &Path) -> Result<Vec<u64>> {
    let find = || -> io::Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for entry in fs::read_dir(all)? {
            let name = entry?.file_name();
            numbers.extend(name.to_str().and_then(|name| name.parse::<u64>().ok()));
        }
        Ok(numbers)
    };

    match find() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        found => found.context(format_args!("cannot read {}", shown(all))),
    }
}

/// A path at which nothing is, even if a killed process left something there.
fn cleared_aside(all: &Path) -> Result<PathBuf> {
    let aside = all.join(ASIDE);
    if aside.exists() {
        sys::remove_tree(&aside).context(format_args!("cannot remove {}", shown(&aside)))?;
    }
    Ok(aside)
}

fn sync_folder(path: &Path) -> Result<()> {
    let synced = File::open(path).and_then(|folder| folder.sync_all());
    synced.context(format_args!("cannot sync {}", shown(path)))
}

/// Whether a path is made of names alone, and so stays in the workspace.
fn is_plain(path: &Path) -> bool {
    let mut parts = path.components();
    path.file_name().is_some() && parts.all(|part| matches!(part, Component::Normal(_)))
}
