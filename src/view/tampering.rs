//! Says whether commands could change a path, or may have done so in an earlier run.
//!
//! | Of | By this run's commands | By an earlier run's too |
//! |---|---|---|
//! | One place, free of links | `is_writable`, `is_replaceable` | `may_be_commands_work` |
//! | The links on a path's way | | `may_have_planted_link`, `refuse_planted_links` |
//! | A path's way and its end | `can_change`, and with the kept homes `is_exposed` | `may_be_planted` |
//!
//! A path that cannot be followed counts as commands' work. Links that go round in a circle may be
//! their own, and lead somewhere later.

use super::mounts::MountTable;
use super::options::Isolation;
use super::path::ResolvedPath;
use crate::error::{Error, Result};
use std::path::Path;

impl MountTable {
    /// Whether commands could rename or replace it, because they can write its folder.
    pub(super) fn is_replaceable(&self, path: &Path) -> bool {
        path.parent().is_some_and(|parent| self.is_writable(parent))
    }

    /// Whether commands could change what a path leads to: the file, or any step on the way.
    pub(super) fn can_change(&self, way: &ResolvedPath) -> bool {
        way.steps.iter().any(|step| self.is_replaceable(step)) || self.is_writable(&way.end)
    }

    /// As [`can_change`](Self::can_change), but the commands of any run with a kept home count too.
    pub(crate) fn is_exposed(&self, path: &Path) -> bool {
        let Ok(way) = ResolvedPath::of(path) else {
            return true;
        };
        self.can_change(&way) || self.enters_a_kept_home(&way)
    }

    /// Whether commands may have made what is at this place, in this run or an earlier one. That one
    /// may have written the workspace, even if this one cannot.
    pub(super) fn may_be_commands_work(&self, place: &Path) -> bool {
        let is_in_workspace = place.starts_with(self.workspace());
        is_in_workspace || self.is_writable(place) || self.is_in_a_kept_home(place)
    }

    /// Whether commands may have made a link on the way, in this run or an earlier one.
    pub(super) fn may_have_planted_link(&self, path: &Path) -> bool {
        let Ok(way) = ResolvedPath::of(path) else {
            return true;
        };
        self.takes_commands_link(&way)
    }

    /// As [`is_exposed`](Self::is_exposed), but an earlier run's commands count too.
    pub(crate) fn may_be_planted(&self, path: &Path) -> bool {
        let Ok(way) = ResolvedPath::of(path) else {
            return true;
        };
        self.can_change(&way)
            || self.enters_a_kept_home(&way)
            || self.takes_commands_link(&way)
            || self.may_be_commands_work(&way.end)
    }

    /// Refuses a path that leads through a link which an earlier run's commands may have made.
    /// It takes the owner's word for a link in a read-only part of a writable workspace.
    pub(crate) fn refuse_planted_links(&self, path: &Path) -> Result<()> {
        let resolved = ResolvedPath::of(path)?;
        if self.tier() == Isolation::None {
            return Ok(());
        }

        // A workspace that is read-only in this run need not have been in the one before.
        let is_read_only = !self.is_writable(self.workspace());

        for link in &resolved.links {
            let was_writable = is_read_only && link.path.starts_with(self.workspace());
            if was_writable || self.is_writable(&link.path) || self.is_in_a_kept_home(&link.path) {
                let link = link.path.display();
                let cause = format!("it leads through {link}, a link that commands can change");
                return Err(Error::invalid(cause).help("name the link's target"));
            }
        }
        Ok(())
    }

    fn enters_a_kept_home(&self, way: &ResolvedPath) -> bool {
        let mut places = way.steps.iter().chain([&way.end]);
        places.any(|place| self.is_in_a_kept_home(place))
    }

    fn takes_commands_link(&self, way: &ResolvedPath) -> bool {
        let mut links = way.links.iter();
        links.any(|link| self.may_be_commands_work(&link.path))
    }
}
