//! The owner's git and what it obeys in a workspace, for use where no sandbox is running.

use super::discovery::Discovery;
use super::user_settings::owners_git;
use crate::error::Result;
use crate::plan::Mount;
use crate::view::default_config::default_configs;
use crate::view::disk;
use crate::view::machine::Machine;
use crate::view::mounts::MountTable;
use crate::view::options::Isolation;
use crate::view::stores::{Store, state_folders};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) struct OwnersGit {
    machine: Machine,
    /// Those of a run that can write the workspace.
    mounts: MountTable,
}

impl OwnersGit {
    /// The workspace's path is free of links.
    pub(crate) fn new(workspace: &Path) -> Self {
        let machine = Machine::current();
        let mut mounts = MountTable::new(Isolation::Full, workspace.into())
            .with_kept_homes(Store::Homes.resolved(&machine));
        mounts.insert(workspace.into(), Mount::Write);
        Self { machine, mounts }
    }

    /// Counts more paths as writable. They are free of links.
    pub(crate) fn with_writable(mut self, paths: &BTreeSet<PathBuf>) -> Self {
        for path in paths {
            self.mounts.insert(path.clone(), Mount::Write);
        }
        self
    }

    /// It is `None` if there is no git out of commands' reach.
    pub(crate) fn command(&self) -> Option<Command> {
        owners_git(&self.machine, &self.mounts)
    }

    /// What such a run would guard, or would if it existed, from the workspace's top: where each
    /// path leads, and the links on the way. Each folder on the way is there as `FOLDER/..`, which
    /// lies below that folder and stands for nothing in it.
    pub(crate) fn guarded_paths(mut self) -> Result<Vec<PathBuf>> {
        let discovery = Discovery::start(self.mounts.workspace(), &self.machine);
        // Its submodules are searched only if it is writable, and they may have hooks in here.
        if let Some(folder) = discovery.outside_folder() {
            self.mounts.insert(folder.into(), Mount::Write);
        }
        let repository = discovery.finish(&self.mounts)?;

        let mut guarded: Vec<_> = repository
            .placeholders
            .into_iter()
            .map(|it| it.path)
            .collect();
        guarded.extend(repository.frozen);
        guarded.extend(repository.absent);
        self.ways_to(guarded)
    }

    /// The same for the command's default config, and for our state folder.
    pub(crate) fn our_own_paths(&self) -> Result<Vec<PathBuf>> {
        let mut ours = default_configs(&self.machine);
        ours.extend(state_folders(&self.machine));
        self.ways_to(ours)
    }

    fn ways_to(&self, guarded: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let mut inside = Vec::new();
        let mut add = |path: &Path| {
            if let Ok(below) = path.strip_prefix(self.mounts.workspace()) {
                inside.push(below.to_owned());
            }
        };
        for spelt in guarded {
            let way = disk::resolve(&spelt)?;
            for step in way.steps {
                add(&step.join(".."));
            }
            for link in way.links {
                add(&link.path);
            }
            add(&way.end);
        }
        Ok(inside)
    }
}
