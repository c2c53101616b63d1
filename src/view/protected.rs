//! One path that is to be protected, and what that comes to as the disk is at present.

use super::mounts::MountTable;
use super::path::{Link, ResolvedPath};
use super::sight::Sight;
use crate::error::{Error, Result};
use crate::plan::{Guard, Placeholder};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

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
    stand_in: Option<StandIn>,
    has_existed: bool,
    pub(super) needs: Needs,
}

/// What to put at a protected path when nothing is there.
struct StandIn {
    /// A file's text, or `None` for a folder.
    text: Option<String>,
    /// Whether to make the missing folders on the way too.
    makes_folders: bool,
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
            stand_in: None,
            has_existed: false,
            needs: Needs::default(),
        })
    }

    /// A frozen path that commands must not be able to make either.
    pub(super) fn with_placeholder(wanted: Placeholder) -> Result<Self> {
        let mut protected = Self::new(&wanted.path, Protection::Freeze)?;

        // A git folder that the owner removes during the run must stay removed. Made again, it
        // would be in the way of their next clone or worktree.
        let folder = protected.path.parent().unwrap_or(&protected.path);
        let is_in_git_folder = folder.iter().any(|name| name == ".git");
        protected.stand_in = Some(StandIn {
            text: wanted.text,
            makes_folders: !(is_in_git_folder && folder.is_dir()),
        });
        Ok(protected)
    }

    /// Follows the path anew, and notes what it needs.
    pub(super) fn follow(&mut self, sight: Sight, hidden: &BTreeSet<PathBuf>) -> Result<()> {
        let read_link = |path: &Path| sight.read_link(path, hidden);

        // A link in a place that was always empty is a command's, and what it leads to was never
        // meant. It is watched, in case the owner puts a file there.
        let was_always_empty = self.needs.is_absent && !self.has_existed;
        if was_always_empty
            && sight.mounts.is_replaceable(&self.needs.target)
            && let Ok(target) = read_link(&self.needs.target)
        {
            let path = self.needs.target.clone();
            self.needs.guard = None;
            self.needs.links.retain(|link| link.path != path);
            self.needs.links.push(Link { path, target });
            return Ok(());
        }

        let resolved = ResolvedPath::reading_links_with(&self.path, &read_link)?;
        self.needs = self.needs_at(resolved, sight)?;
        self.has_existed |= !self.needs.is_absent;
        Ok(())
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
        let Some(stand_in) = &self.stand_in else {
            return Vec::new();
        };
        if !sight.mounts.is_writable(target) {
            return Vec::new();
        }

        let mut placeholders = vec![Placeholder {
            path: target.into(),
            text: stand_in.text.clone(),
        }];
        for folder in target.ancestors().skip(1) {
            if !sight.mounts.is_replaceable(folder) {
                break;
            }
            match sight.look(folder) {
                Ok(None) if !stand_in.makes_folders => return Vec::new(),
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
