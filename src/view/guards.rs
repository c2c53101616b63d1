//! The table of paths that commands must not read or change, though they lie in what is shown.
//!
//! Under full isolation a protection becomes mounts, which are called guards: one over the path,
//! and a pin on each folder on the way that commands could otherwise rename. Each has a row. The
//! kernel drops a mount when the owner replaces its file, so each call checks the rows first.
//!
//! The Landlock tier has no mounts. It can only leave a path out of its grants, and only at the
//! start. It has no rows.
//!
//! The table decides, and its caller has the warden carry out its requests.

use super::mounts::MountTable;
use super::options::Isolation;
use super::path::ResolvedPath;
use super::protected::{Needs, Protected, Protection, guard_for};
use super::rows::Rows;
use super::sight::{Sight, lies_below};
use crate::error::{Context, Error, Result};
use crate::plan::{Finding, Guard, GuardRequest, Placeholder};
use crate::sys::fd::{FileId, Status};
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Default)]
pub(crate) struct GuardTable {
    protected: Vec<Protected>,
    /// What those come to.
    rows: Rows,
    /// What is hidden within the view, free of links.
    hidden: BTreeSet<PathBuf>,
    /// The part of it that Landlock's grants leave out, which no replacement can undo.
    hidden_for_good: BTreeSet<PathBuf>,
    /// The workspace, if it lies in a shown folder. Only then can it move within the view.
    movable_workspace: Option<FileId>,
    /// Commands' home and temporary folders, in which the host's files may be mounted.
    own_folders: Vec<PathBuf>,
}

/// Adding protections.
impl GuardTable {
    /// Protects a path before any command has run.
    pub(super) fn at_start(
        &mut self,
        sight: Sight,
        path: &Path,
        protection: Protection,
    ) -> Result<()> {
        if sight.mounts.tier() != Isolation::Full {
            // The grants are made afterwards, and leave out what is hidden.
            if let Some(gap) = self.gap_in_grants(sight.mounts, path, protection)? {
                self.hide_for_good(gap);
            }
            return Ok(());
        }

        self.add_at_start(sight, Protected::new(path, protection)?)
    }

    /// Protects a path under full isolation, with a placeholder whenever nothing is there.
    pub(super) fn reserve(
        &mut self,
        sight: Sight,
        wanted: Placeholder,
        protection: Protection,
        repository_folders: Arc<BTreeSet<PathBuf>>,
    ) -> Result<()> {
        let protected = Protected::with_placeholder(wanted, protection, repository_folders)?;
        self.add_at_start(sight, protected)
    }

    fn add_at_start(&mut self, sight: Sight, mut protected: Protected) -> Result<()> {
        protected.follow(sight, &self.hidden)?;

        // A mask covers one name, and a hard link is another name.
        let target = &protected.needs.target;
        let is_masked =
            protected.protection == Protection::Hide && !lies_below(target, &self.hidden);
        if is_masked && sight.mounts.is_writable(target) && has_other_names(target) {
            return Err(Error::invalid(
                "it has another hard link, by which commands might reach it",
            ));
        }
        self.push(protected);
        Ok(())
    }

    /// Names commands' own folders. If they could rename a folder there that holds a mount, they
    /// would find its files under a name where no row looks for them.
    pub(super) fn pin_ways_in(&mut self, own_folders: Vec<PathBuf>) {
        self.own_folders = own_folders;
    }

    /// Notes a path, free of links, that is hidden by other means than a row.
    pub(super) fn hide_for_good(&mut self, path: PathBuf) {
        self.hidden.insert(path.clone());
        self.hidden_for_good.insert(path);
    }

    /// Protects a path in a running sandbox. Returns whether that needs rows, which the next
    /// [`Self::renewal`] then asks for.
    pub(crate) fn while_running(
        &mut self,
        sight: Sight,
        path: &Path,
        protection: Protection,
    ) -> Result<bool> {
        let Some(protected) = self.examine_while_running(sight, path, protection)? else {
            return Ok(false);
        };

        let is_known = |known: &Protected| known.path == path && known.protection == protection;
        if !self.protected.iter().any(is_known) {
            self.push(protected);
        }
        Ok(true)
    }

    /// Fails as `while_running` would, and changes nothing.
    #[cfg(any(feature = "cli", test))]
    pub(crate) fn check(&self, sight: Sight, path: &Path, protection: Protection) -> Result<()> {
        self.examine_while_running(sight, path, protection)?;
        Ok(())
    }

    /// How many protections there are, for [`Self::forget_since`].
    pub(crate) fn count(&self) -> usize {
        self.protected.len()
    }

    /// Takes back the protections that could not be enforced, so that they deny no later call.
    pub(crate) fn forget_since(&mut self, count: usize) {
        self.protected.truncate(count);
        self.list_hidden();
    }

    /// `None` means that there is nothing to do.
    fn examine_while_running(
        &self,
        sight: Sight,
        path: &Path,
        protection: Protection,
    ) -> Result<Option<Protected>> {
        if sight.mounts.tier() != Isolation::Full {
            // Landlock cannot take a grant back.
            return match self.gap_in_grants(sight.mounts, path, protection)? {
                Some(_) => Err(beyond_landlock()),
                None => Ok(None),
            };
        }

        let mut protected = Protected::new(path, protection)?;
        protected.follow(sight, &self.hidden)?;

        let Needs { guard, pins, .. } = &protected.needs;
        if guard.is_none() && pins.is_empty() {
            return Ok(None);
        }
        Ok(Some(protected))
    }

    /// What the grants must leave out, in a tier without mounts, unless they do so already.
    fn gap_in_grants(
        &self,
        mounts: &MountTable,
        path: &Path,
        protection: Protection,
    ) -> Result<Option<PathBuf>> {
        if mounts.tier() == Isolation::None {
            return Ok(None);
        }

        let resolved = ResolvedPath::of(path)?;
        let target = resolved.end;
        if lies_below(&target, &self.hidden) {
            return Ok(None);
        }
        let guard = guard_for(&target, protection, mounts)?;

        // Grants add up, so what lies in a writable folder is writable however it is shown.
        if mounts.is_exposed(path) || mounts.is_replaceable(&target) {
            return Err(beyond_landlock());
        }
        // It might be a link, and commands can open a folder that its mode closes.
        if let Some(folder) = resolved.closed_folder
            && mounts.is_shown(&folder)
        {
            let folder = folder.display();
            return Err(Error::invalid(format!("cannot look into {folder}")));
        }

        if guard.is_none() || self.hidden.contains(&target) {
            return Ok(None);
        }
        Ok(Some(target))
    }

    fn push(&mut self, protected: Protected) {
        self.hidden.extend(masked(&protected.needs));
        self.protected.push(protected);
    }

    fn list_hidden(&mut self) {
        self.hidden = self.hidden_for_good.clone();
        for protected in &self.protected {
            self.hidden.extend(masked(&protected.needs));
        }
    }

    pub(crate) fn hidden(&self) -> &BTreeSet<PathBuf> {
        &self.hidden
    }

    /// What is hidden, and what will be as soon as it exists.
    pub(crate) fn paths_to_hide(&self) -> BTreeSet<PathBuf> {
        let mut paths = self.hidden.clone();
        for protected in &self.protected {
            if let Some(Guard::Mask(target)) = &protected.needs.guard {
                paths.insert(target.clone());
            }
        }
        paths
    }

    /// Whether the path, free of links, is frozen or lies in what is.
    #[cfg(feature = "agents")]
    pub(crate) fn is_frozen(&self, path: &Path) -> bool {
        let mut guards = self
            .protected
            .iter()
            .filter_map(|one| one.needs.guard.as_ref());
        guards.any(|guard| matches!(guard, Guard::Freeze(above) if path.starts_with(above)))
    }

    /// What is to be hidden, and was not in the view at the last look.
    pub(crate) fn absent_paths_to_hide(&self) -> impl Iterator<Item = &Path> {
        let absent = self.protected.iter().filter(|one| one.needs.is_absent);
        absent.filter_map(|one| match &one.needs.guard {
            Some(Guard::Mask(target)) => Some(target.as_path()),
            _ => None,
        })
    }
}

/// Keeping the rows true.
impl GuardTable {
    /// The request that goes with the plan. Call it once every protection of the start is added.
    pub(super) fn first_request(&mut self, sight: Sight) -> Result<GuardRequest> {
        let workspace = sight.mounts.workspace();
        if workspace
            .parent()
            .is_some_and(|above| sight.mounts.is_shown(above))
        {
            self.movable_workspace = Some(Status::at(sight.root, workspace)?.identity.file);
        }

        self.rows = self.needed_rows(sight.mounts);
        Ok(self.rows.request())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.protected.is_empty()
    }

    /// Whether every row is guarded or absent. Otherwise it is time for a [`Self::renewal`].
    pub(crate) fn is_true(&self, sight: Sight) -> bool {
        self.rows.are_true(sight, &self.hidden)
    }

    /// Follows every protected path anew, and returns the request for the rows that do not hold.
    /// They stay unknown until [`Self::record`] hears otherwise.
    pub(crate) fn renewal(&mut self, sight: Sight) -> Result<GuardRequest> {
        self.refuse_moved_workspace(sight)?;

        for protected in &mut self.protected {
            let followed = protected.follow(sight, &self.hidden);
            followed.context(format_args!("cannot protect {}", protected.path.display()))?;
        }
        self.list_hidden();

        let mut rows = self.needed_rows(sight.mounts);
        rows.keep_what_holds(&self.rows, sight.root);
        self.rows = rows;
        Ok(self.rows.request())
    }

    /// Takes the answer to a request. It fails, naming the path, if a row is still unknown.
    pub(crate) fn record(&mut self, request: &GuardRequest, findings: &[Finding]) -> Result<()> {
        self.rows.record(&request.guards, findings)
    }

    fn needed_rows(&self, mounts: &MountTable) -> Rows {
        let mut rows = Rows::default();
        for protected in &self.protected {
            rows.add(&protected.needs, &self.hidden);
        }

        // Its row shows when the owner moves it, and commands must not move it themselves.
        if self.movable_workspace.is_some() && !rows.is_empty() {
            let workspace = mounts.workspace();
            let mut way = Needs::default();
            for step in workspace.ancestors() {
                if step == workspace || mounts.is_replaceable(step) {
                    way.pins.push(step.into());
                }
            }
            rows.add(&way, &self.hidden);
        }

        for shown in mounts.shown().keys() {
            rows.add(&self.way_in_own_folders(shown, mounts), &self.hidden);
        }
        rows
    }

    /// Pins the steps to a mount that are commands' own, if something in that mount is guarded.
    fn way_in_own_folders(&self, shown: &Path, mounts: &MountTable) -> Needs {
        let mut way = Needs::default();
        for step in shown.ancestors().skip(1) {
            let is_within = |own: &PathBuf| step.starts_with(own) && step != own;
            if self.own_folders.iter().any(is_within) && !mounts.is_shown(step) {
                way.pins.push(step.into());
            }
        }

        let mut guards = self.protected.iter().flat_map(|it| &it.needs.guard);
        if !way.pins.is_empty() && !guards.any(|guard| guard.path().starts_with(shown)) {
            way.pins.clear();
        }
        way
    }

    /// Commands would find its files under the new name, where no row looks for them.
    fn refuse_moved_workspace(&self, sight: Sight) -> Result<()> {
        let Some(known) = self.movable_workspace else {
            return Ok(());
        };

        let workspace = sight.mounts.workspace();
        let step = format!("cannot protect what lies in {}", workspace.display());
        match sight.look(workspace).context(&step)? {
            Some(found) if found.identity.file == known => Ok(()),
            _ => Err(Error::io(format!("{step}: it has been moved"))),
        }
    }
}

/// What a protection hides within the view.
fn masked(needs: &Needs) -> Option<PathBuf> {
    match &needs.guard {
        Some(Guard::Mask(target)) if !needs.is_absent => Some(target.clone()),
        _ => None,
    }
}

fn has_other_names(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.nlink() > 1)
}

fn beyond_landlock() -> Error {
    Error::invalid("commands can reach it, and Landlock alone cannot prevent that")
        .help("move it out of the workspace and the shared folders, or use full isolation")
}

#[cfg(test)]
mod tests;
