//! Keeps a stage's view up to date with the workspace beneath it.
//!
//! The kernel remembers each name that commands have looked up, and does not notice when the owner
//! changes what it means. A remount makes it forget them. That slows the next commands, so it is
//! done only when there is a sign of a change.

use crate::error::{Context, Error, Result};
use crate::process::Runner;
use crate::sys::fd;
use crate::view::GuardTable;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A folder's ctime, if it can be read.
type Changed = Option<(i64, i64)>;

pub(super) struct StageView {
    workspace: PathBuf,
    /// Opened before any command has run, since commands may be able to move it.
    top: File,
    /// The host's folders that are signs of a change.
    watched: Vec<PathBuf>,
    /// Their times before the latest remount.
    times: Vec<Changed>,
}

impl StageView {
    /// The first look finds it out of date.
    pub(super) fn open(root: &File, workspace: &Path, watched: Vec<PathBuf>) -> Result<Self> {
        let top = fd::find(root, workspace)?;
        Ok(Self {
            workspace: workspace.into(),
            top: top.ok_or_else(|| Error::sandbox("the stage is not mounted"))?,
            watched,
            times: Vec::new(),
        })
    }

    pub(super) fn is_out_of_date(&self, table: &GuardTable) -> bool {
        // The kernel may forget at any time that a name was absent, and the file would then show
        // without its mask.
        let has_appeared = |path: &Path| {
            let is_absent = path
                .symlink_metadata()
                .is_err_and(|error| fd::means_absent(&error));
            path.starts_with(&self.workspace) && !is_absent
        };
        self.present_times() != self.times || table.absent_paths_to_hide().any(has_appeared)
    }

    pub(super) fn remount(&mut self, runner: &Runner) -> Result<()> {
        // Read first, so that a change during the remount is noticed by the next call.
        let times = self.present_times();
        runner
            .remount_stage(&self.top)
            .context("cannot remount the stage")?;
        self.times = times;
        Ok(())
    }

    fn present_times(&self) -> Vec<Changed> {
        let changed = |folder: &PathBuf| {
            let found = folder.metadata().ok()?;
            Some((found.ctime(), found.ctime_nsec()))
        };
        self.watched.iter().map(changed).collect()
    }
}
