//! Gets a stage's git folder ready to be mounted.

use super::commit_id::CommitId;
use super::copy;
use super::program::Git;
use super::stores::{self, LFS, OBJECTS};
use crate::error::{Context, Result};
use crate::plan::{PlannedGit, PlannedStore};
use crate::private_folder;
use crate::stage::folder::{Description, Lock, StageFolder};
use crate::stage::tree::{Tree, shown};
use crate::sys;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The copy has this name until it is whole.
const DRAFT: &str = "git.new";

/// Makes the copy unless there is one, and adds the stores to the plan. Returns whether
/// commands can see the copy.
pub(in crate::stage) fn prepare(
    folder: &StageFolder,
    planned: &mut PlannedGit,
    hidden: &BTreeSet<PathBuf>,
    _: &Lock,
) -> Result<bool> {
    let copy = folder.join(PlannedGit::COPY);

    // An empty folder is mounted beneath the mask, and gives way to a copy in a later run.
    if hidden.iter().any(|above| planned.path.starts_with(above)) {
        private_folder::make(&copy)?;
        return Ok(false);
    }
    let _ = fs::remove_dir(&copy);

    let step = format!("cannot copy the git folder {}", shown(&planned.path));
    let real = Tree::open(&planned.path).context(&step)?;
    let stores = stores::find(&real).context(&step)?;

    if !copy.try_exists()? {
        make_copy(folder, planned, &real, &stores, hidden).context(&step)?;
    }

    for mut store in stores {
        // Git LFS looks for `lfs/objects` beside each store that a repository borrows from.
        if store.ends_with(LFS) {
            match stores::subfolders(&real, &store, [OBJECTS])?.pop() {
                Some(objects) => store = objects,
                None => continue,
            }
        }

        // A mask covers only the path at which it is put.
        let path = planned.path.join(&store);
        let overlaps = |other: &PathBuf| path.starts_with(other) || other.starts_with(&path);
        if !hidden.iter().any(overlaps) {
            let place = PlannedGit::place_of(&store);
            planned.stores.push(PlannedStore { path, place });
        }
    }
    Ok(true)
}

fn make_copy(
    folder: &StageFolder,
    planned: &PlannedGit,
    real: &Tree,
    stores: &[PathBuf],
    hidden: &BTreeSet<PathBuf>,
) -> Result<()> {
    let mut description = folder.description()?;
    description.base = head(&description, &planned.own)?.map(String::from);

    let draft = folder.join(DRAFT);
    if draft.exists() {
        sys::remove_tree(&draft)?;
    }
    let hidden: Vec<_> = hidden
        .iter()
        .flat_map(|path| path.strip_prefix(&planned.path))
        .collect();
    copy::make(real, stores, &hidden, &draft)?;

    folder.save_description(&description)?;
    Ok(fs::rename(draft, folder.join(PlannedGit::COPY))?)
}

/// The real `HEAD`, unless its branch has no commit yet.
fn head(stage: &Description, git_folder: &Path) -> Result<Option<CommitId>> {
    match Git::find(stage) {
        Some(git) => git.resolve_in(git_folder, "HEAD"),
        None => Ok(None),
    }
}
