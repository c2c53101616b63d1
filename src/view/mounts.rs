//! The table of the host's files that commands can see, and of those that they can change.
//!
//! `tampering.rs` says what follows from that for a path with links on its way.

use super::disk;
use super::options::Isolation;
use super::path::{Link, ResolvedPath};
use crate::error::{Error, Result};
use crate::plan::{Mount, PlannedStage};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// All paths in it are absolute and free of links. Under full isolation each row becomes a mount,
/// and wherever there is Landlock it becomes a grant.
pub(crate) struct MountTable {
    tier: Isolation,
    workspace: PathBuf,
    shown: BTreeMap<PathBuf, Mount>,
    links: BTreeMap<PathBuf, PathBuf>,
    /// The folder of the kept homes. Commands write what is in it, whether it is shown or not.
    kept_homes: Option<PathBuf>,
    /// With a stage: the folder whose files commands see on top of the workspace's.
    staged_files: Option<PathBuf>,
}

impl MountTable {
    /// A table that shows nothing yet, not even the workspace.
    pub(super) fn new(tier: Isolation, workspace: PathBuf) -> Self {
        Self {
            tier,
            workspace,
            shown: BTreeMap::new(),
            links: BTreeMap::new(),
            kept_homes: None,
            staged_files: None,
        }
    }

    pub(super) fn with_kept_homes(mut self, folder: PathBuf) -> Self {
        self.kept_homes = Some(folder);
        self
    }

    /// A new table for the same run, which still knows where earlier commands may have written.
    pub(super) fn showing_nothing(&self) -> Self {
        Self {
            kept_homes: self.kept_homes.clone(),
            ..Self::new(self.tier, self.workspace.clone())
        }
    }

    pub(super) fn cover_workspace_with(&mut self, stage: &PlannedStage) {
        self.staged_files = Some(stage.folder.join(PlannedStage::UPPER));
    }

    pub(super) fn staged_files(&self) -> Option<&Path> {
        self.staged_files.as_deref()
    }

    pub(super) fn is_in_a_kept_home(&self, path: &Path) -> bool {
        let homes = self.kept_homes.as_ref();
        homes.is_some_and(|homes| path.starts_with(homes) && path != homes)
    }

    pub(crate) fn tier(&self) -> Isolation {
        self.tier
    }

    pub(crate) fn workspace(&self) -> &Path {
        &self.workspace
    }

    pub(crate) fn shown(&self) -> &BTreeMap<PathBuf, Mount> {
        &self.shown
    }

    /// The links that lead to what is shown, with their targets. They are made again inside.
    pub(super) fn links(&self) -> &BTreeMap<PathBuf, PathBuf> {
        &self.links
    }

    /// How the host's file at this path is shown. The nearest row at or above it decides.
    fn mount_of(&self, path: &Path) -> Option<Mount> {
        let nearest = path.ancestors().find_map(|above| self.shown.get(above))?;
        match nearest {
            Mount::Private => None,
            mount => Some(*mount),
        }
    }

    pub(crate) fn is_shown(&self, path: &Path) -> bool {
        self.mount_of(path).is_some()
    }

    /// Whether the path is shown, or anything below it.
    pub(super) fn is_partly_shown(&self, path: &Path) -> bool {
        self.is_shown(path) || self.shown.keys().any(|shown| shown.starts_with(path))
    }

    pub(crate) fn is_writable(&self, path: &Path) -> bool {
        self.mount_of(path) == Some(Mount::Write)
    }

    pub(super) fn is_cached(&self, path: &Path) -> bool {
        self.mount_of(path) == Some(Mount::Cache)
    }

    /// Whether commands can write the path, or anything below it.
    pub(super) fn is_partly_writable(&self, path: &Path) -> bool {
        let mut below = self.shown.keys().filter(|shown| shown.starts_with(path));
        self.is_writable(path) || below.any(|shown| self.is_writable(shown))
    }

    /// Whether the path leads to the same file for commands as for us, unless that is hidden.
    pub(super) fn can_reach(&self, path: &Path) -> bool {
        let Ok(resolved) = disk::resolve(path) else {
            return false;
        };
        let is_there =
            |link: &Link| self.is_shown(&link.path) || self.links.contains_key(&link.path);

        match self.tier {
            Isolation::None => true,
            Isolation::Full if !resolved.links.iter().all(is_there) => false,
            _ => self.is_shown(&resolved.end),
        }
    }

    /// Shows what the owner named, exactly so, or fails.
    pub(super) fn show(&mut self, path: &Path, mount: Mount) -> Result<()> {
        let ResolvedPath { end, links, .. } = ResolvedPath::of(path)?;
        // What is missing is an error, in the system's words.
        end.metadata()?;

        let is_the_sandboxes_own =
            end == Path::new("/") || end == Path::new("/dev") || end.starts_with("/proc");
        if is_the_sandboxes_own {
            return Err(Error::invalid("the sandbox has its own /, /dev and /proc")
                .help("name the folders or devices in it that are needed"));
        }

        self.add_links(links);
        self.shown.insert(end, mount);
        Ok(())
    }

    /// Shows something that ordinary work needs, if it exists and is not shown already.
    pub(super) fn show_if_present(&mut self, path: &Path, mount: Mount) {
        let Ok(ResolvedPath { end, links, .. }) = ResolvedPath::of(path) else {
            return;
        };

        let is_the_sandboxes_own =
            end == Path::new("/") || end.starts_with("/dev") || end.starts_with("/proc");
        if !end.exists() || is_the_sandboxes_own {
            return;
        }
        self.add_links(links);

        // A cache takes writes, so it needs a row of its own within what is read-only.
        let needs_a_row = match self.mount_of(&end) {
            None => true,
            Some(Mount::Read) => mount == Mount::Cache,
            Some(_) => false,
        };
        if needs_a_row {
            self.shown.insert(end, mount);
        }
    }

    /// Adds a row without any check, for a path that we chose and that is free of links.
    pub(super) fn insert(&mut self, path: PathBuf, mount: Mount) {
        self.shown.insert(path, mount);
    }

    /// Has these links made again inside.
    pub(super) fn add_links(&mut self, links: Vec<Link>) {
        for link in links {
            self.links.insert(link.path, link.target);
        }
    }
}

#[cfg(test)]
mod tests;
