//! One path that is to be protected, and what that comes to as the disk is at present.

use super::mounts::MountTable;
use super::path::{Link, ResolvedPath};
use super::sight::Sight;
use crate::error::{Error, Result};
use crate::plan::{Guard, Placeholder};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Protection {
    /// Commands can read it, and cannot change, move or remove it.
    Freeze,
    /// Nor can they read it.
    Hide,
}

pub(super) struct Protected {
    /// Absolute, and as it was named, so that its links are followed anew.
    pub(super) path: PathBuf,
    pub(super) protection: Protection,
    reservation: Option<Reservation>,
    history: History,
    pub(super) needs: Needs,
}

/// What has been found at a protected path so far.
enum History {
    NotFollowed,
    /// Nothing pins the way to a missing file, so commands can put a link at any step of it.
    AlwaysEmpty {
        /// Where the path led, free of links.
        place: PathBuf,
    },
    HasExisted,
}

/// What to put at a protected path when nothing is there.
struct Reservation {
    /// A file's text, or `None` for a folder.
    text: Option<String>,
    /// These are never made. A repository that the owner removes during the run must stay removed,
    /// or it would be in the way of their next clone or worktree.
    repository_folders: Arc<BTreeSet<PathBuf>>,
}

/// What a protection comes to.
#[derive(Default)]
pub(super) struct Needs {
    /// Where the path leads, free of links.
    pub(super) target: PathBuf,
    /// `None` if the mounts already keep commands from the target. The way may still need pins.
    pub(super) guard: Option<Guard>,
    /// Whether the target is known not to exist, and gets no placeholder.
    pub(super) is_absent: bool,
    /// The steps on the way that commands could swap.
    pub(super) pins: Vec<PathBuf>,
    /// The links on the way. All the rest holds only while they lead where they did.
    pub(super) links: Vec<Link>,
    /// Outermost first.
    pub(super) placeholders: Vec<Placeholder>,
}

impl Protected {
    pub(super) fn new(path: &Path, protection: Protection) -> Result<Self> {
        Ok(Self {
            path: std::path::absolute(path)?,
            protection,
            reservation: None,
            history: History::NotFollowed,
            needs: Needs::default(),
        })
    }

    /// A path that commands must not be able to make either.
    pub(super) fn with_placeholder(
        wanted: Placeholder,
        protection: Protection,
        repository_folders: Arc<BTreeSet<PathBuf>>,
    ) -> Result<Self> {
        let mut protected = Self::new(&wanted.path, protection)?;
        protected.reservation = Some(Reservation {
            text: wanted.text,
            repository_folders,
        });
        Ok(protected)
    }

    /// Follows the path anew, and notes what it needs.
    pub(super) fn follow(&mut self, sight: Sight, hidden: &BTreeSet<PathBuf>) -> Result<()> {
        if let History::AlwaysEmpty { place } = &self.history
            && let Some(link) = first_replaceable_link(place, sight, hidden)
        {
            self.needs = self.needs_with_new_link(link, place, sight, hidden);
            return Ok(());
        }

        self.needs = self.present_needs(sight, hidden)?;
        if self.needs.is_absent && !matches!(self.history, History::HasExisted) {
            let place = self.needs.target.clone();
            self.history = History::AlwaysEmpty { place };
        } else {
            self.history = History::HasExisted;
        }
        Ok(())
    }

    /// A link on the way to a place that was always empty may be a command's. So it must neither
    /// deny calls, nor turn the guard on something that was never meant.
    fn needs_with_new_link(
        &self,
        link: Link,
        place: &Path,
        sight: Sight,
        hidden: &BTreeSet<PathBuf>,
    ) -> Needs {
        // If it only stands for a folder, the owner's file would be saved behind it.
        if link.path != place
            && let Ok(needs) = self.present_needs(sight, hidden)
            && needs.target.file_name() == place.file_name()
        {
            return needs;
        }

        // It is watched, in case the owner puts something else there.
        let mut links = self.needs.links.clone();
        links.retain(|known| {
            sight
                .read_link(&known.path, hidden)
                .is_ok_and(|to| to == known.target)
        });
        links.retain(|known| known.path != link.path);
        links.push(link);
        Needs {
            target: place.into(),
            is_absent: true,
            links,
            ..Needs::default()
        }
    }

    fn present_needs(&self, sight: Sight, hidden: &BTreeSet<PathBuf>) -> Result<Needs> {
        let read_link = |path: &Path| sight.read_link(path, hidden);
        let resolved = ResolvedPath::reading_links_with(&self.path, &read_link)?;
        self.needs_at(resolved, sight)
    }

    fn needs_at(&self, resolved: ResolvedPath, sight: Sight) -> Result<Needs> {
        let mounts = sight.mounts;
        let mut needs = Needs {
            guard: guard_for(&resolved.end, self.protection, mounts)?,
            target: resolved.end,
            links: resolved.links,
            ..Needs::default()
        };

        if needs.guard.is_some() {
            needs.placeholders = self.placeholders_for(&needs.target, sight);
            // What we cannot look at may well be there. The warden, which has more rights, decides.
            let is_missing = matches!(sight.look(&needs.target), Ok(None));
            needs.is_absent = is_missing && needs.placeholders.is_empty();
        }

        // Commands may do as they like with the folders of a file that does not exist.
        if !needs.is_absent {
            needs.pins = resolved.steps;
            needs.pins.retain(|step| mounts.is_replaceable(step));
        }

        // Such as the owner's git config, which lies outside.
        let is_out_of_reach = needs.guard.is_none() && needs.pins.is_empty();
        if is_out_of_reach && self.protection == Protection::Freeze {
            needs.links.clear();
        }
        Ok(needs)
    }

    /// What exists is listed too, since it may be another sandbox's placeholder.
    fn placeholders_for(&self, target: &Path, sight: Sight) -> Vec<Placeholder> {
        let Some(reservation) = &self.reservation else {
            return Vec::new();
        };
        if !sight.mounts.is_writable(target) || reservation.repository_folders.contains(target) {
            return Vec::new();
        }

        let mut placeholders = vec![Placeholder {
            path: target.into(),
            text: reservation.text.clone(),
        }];
        for folder in target.ancestors().skip(1) {
            if !sight.mounts.is_replaceable(folder) {
                break;
            }
            match sight.look(folder) {
                Ok(None) if reservation.repository_folders.contains(folder) => return Vec::new(),
                Ok(None) => {}
                Ok(Some(found)) if found.is_folder() && Placeholder::is_marked(&found) => {}
                Ok(Some(_)) | Err(_) => break,
            }
            placeholders.push(Placeholder {
                path: folder.into(),
                text: None,
            });
        }

        placeholders.reverse();
        placeholders
    }
}

/// The outermost step of the path that is a link which commands could have made.
fn first_replaceable_link(path: &Path, sight: Sight, hidden: &BTreeSet<PathBuf>) -> Option<Link> {
    let mut step = PathBuf::new();
    for part in path {
        step.push(part);
        if sight.mounts.is_replaceable(&step)
            && let Ok(target) = sight.read_link(&step, hidden)
        {
            return Some(Link { path: step, target });
        }
    }
    None
}

/// The guard for a target that is free of links, unless the mounts already keep commands from it.
pub(super) fn guard_for(
    target: &Path,
    protection: Protection,
    mounts: &MountTable,
) -> Result<Option<Guard>> {
    let restricts = protection == Protection::Hide || mounts.is_writable(target);
    if restricts && mounts.workspace().starts_with(target) {
        return Err(Error::invalid(
            "it cannot be protected, because the workspace lies in it",
        ));
    }

    // A read-only mount in a writable folder is lost when the owner replaces what it shows.
    let could_be_written = mounts.is_writable(target) || mounts.is_replaceable(target);
    Ok(match protection {
        Protection::Hide if mounts.is_partly_shown(target) => Some(Guard::Mask(target.into())),
        Protection::Freeze if could_be_written => Some(Guard::Freeze(target.into())),
        Protection::Hide | Protection::Freeze => None,
    })
}
