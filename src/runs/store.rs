//! Lists the kept runs, and removes the oldest.

use super::description::Description;
use super::folder::{DESCRIPTION, KeptRun, LOCK, RunFolder};
use crate::error::{Context, Result};
use crate::sys::fd;
use crate::view::{Machine, Store};
use std::fs;
use std::path::{Path, PathBuf};

/// It need not exist.
pub(crate) struct RunStore(PathBuf);

#[derive(Default)]
pub(crate) struct Listing {
    /// Newest first.
    pub(crate) runs: Vec<KeptRun>,
    /// What is wrong with each run that is left out.
    pub(crate) faults: Vec<String>,
}

impl RunStore {
    pub(crate) fn of_user() -> Self {
        Self(Store::Runs.path(&Machine::current()))
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn all(&self) -> Result<Listing> {
        Ok(look_into(&self.folders()?))
    }

    /// It reads no file of a run that has ended in order, since that has removed its lock.
    pub(crate) fn live(&self) -> Result<Listing> {
        let mut folders = self.folders()?;
        folders.retain(|folder| folder.join(LOCK).exists());

        let mut listing = look_into(&folders);
        listing.runs.retain(|run| run.is_live);
        Ok(listing)
    }

    /// Removes the runs after which enough others have ended. What lives or cannot be read stays.
    pub(super) fn prune(&self, ending: &Description) -> Result<()> {
        let mut ended = self.all()?.runs;
        ended.retain(|run| !run.is_live);
        sort_latest_first(&mut ended, |run| &run.last_active);

        for (newer_runs, run) in ended.iter().enumerate() {
            if newer_runs >= run.description.newer_runs_to_go(ending) {
                remove_if_unchanged(run);
            }
        }
        Ok(())
    }

    /// Links and files are left out.
    fn folders(&self) -> Result<Vec<PathBuf>> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if fd::means_absent(&error) => return Ok(Vec::new()),
            entries => entries.context(format_args!("cannot list {}", self.0.display()))?,
        };

        let mut folders = Vec::new();
        for entry in entries.flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            }
        }
        Ok(folders)
    }
}

fn look_into(folders: &[PathBuf]) -> Listing {
    let mut listing = Listing::default();
    for path in folders {
        let looked = match RunFolder::open(path) {
            Ok(folder) => folder.look(),
            // It has been pruned since the store was listed.
            Err(error) if fd::means_absent(&error) => Ok(None),
            Err(error) => Err(error.into()),
        };

        match looked {
            Ok(run) => listing.runs.extend(run),
            Err(error) => {
                let file = path.join(DESCRIPTION);
                let fault = format!("{} is left out: {error}", file.display());
                listing.faults.push(fault);
            }
        }
    }

    sort_latest_first(&mut listing.runs, |run| &run.began);
    listing
}

/// The path settles a tie, so that two hosts which prune at once choose the same runs.
fn sort_latest_first(runs: &mut [KeptRun], time: fn(&KeptRun) -> &String) {
    runs.sort_unstable_by(|one, other| (time(other), &other.path).cmp(&(time(one), &one.path)));
}

/// Another host may have pruned it since our look, and a new run with its id have taken its place.
fn remove_if_unchanged(seen: &KeptRun) {
    if let Ok(folder) = RunFolder::open(&seen.path)
        && let Ok(Some(present)) = folder.look()
        && !present.is_live
        && present.description.started == seen.description.started
    {
        folder.remove();
    }
}
