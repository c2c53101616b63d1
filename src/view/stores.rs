//! The folders in which we keep what commands wrote, and how they are kept from every sandbox.

use super::disk;
use super::machine::Machine;
use super::mounts::MountTable;
use super::options::{Isolation, Options};
use super::path::ResolvedPath;
use crate::plan::Mount;
use crate::state_home;
use std::path::{Path, PathBuf};

/// A folder in our state folder.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Store {
    /// The kept homes of all workspaces.
    Homes,
    /// The stages that have names.
    Stages,
    /// The command's runs, with their journals.
    Runs,
}

impl Store {
    /// As the owner's variables spell it, so that each link on the way can still be judged.
    pub(crate) fn path(self, machine: &Machine) -> PathBuf {
        state_folder(machine).join(self.name())
    }

    /// Only its last name could be a link.
    pub(super) fn place(self, machine: &Machine) -> PathBuf {
        let state = state_folder(machine);
        let state = ResolvedPath::of(&state).map_or(state, |resolved| resolved.end);
        state.join(self.name())
    }

    /// Free of links, for telling whether a path lies in the store.
    pub(super) fn resolved(self, machine: &Machine) -> PathBuf {
        let path = self.path(machine);
        ResolvedPath::of(&path).map_or(path, |resolved| resolved.end)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Homes => "homes",
            Self::Stages => "stages",
            Self::Runs => "runs",
        }
    }
}

/// Our folder for the stores and for agents' state, as the owner's variables spell it.
pub(super) fn state_folder(machine: &Machine) -> PathBuf {
    let chosen = state_home::chosen(machine.variable(state_home::VARIABLE));
    chosen.unwrap_or_else(|| state_home::usual(&machine.home))
}

/// That folder, and the one that the owner's other shells use if they lack the variable.
pub(super) fn state_folders(machine: &Machine) -> Vec<PathBuf> {
    let mut folders = vec![state_folder(machine), state_home::usual(&machine.home)];
    folders.dedup();
    folders
}

/// Keeps a state folder out of a view that would show it. Returns the folders that take a guard,
/// whether they exist or not: later runs would trust what a command made there.
pub(super) fn keep_out_of_view(
    state: &Path,
    asked: &Options,
    mounts: &mut MountTable,
    warnings: &mut Vec<String>,
) -> Vec<PathBuf> {
    let mut to_guard = Vec::new();
    for folder in parts_to_keep_out(state, asked, mounts) {
        let Ok(ResolvedPath { end: place, .. }) = ResolvedPath::of(&folder) else {
            continue;
        };
        let is_exposed = mounts.is_exposed(&folder);
        if !is_exposed && !mounts.is_shown(&place) {
            continue;
        }

        if mounts.tier() == Isolation::Full {
            to_guard.push(guard_around_agents_home(folder, place, asked, mounts));
        } else if is_exposed {
            warnings.push(format!(
                "commands can read and change the runs, stages and homes of all workspaces in {}; \
                 set XDG_STATE_HOME to another folder, or use full isolation",
                state.display()
            ));
            break;
        } else if place.exists() || asked.keep_home || asked.is_kept_run {
            mounts.insert(place, Mount::Private);
        }
    }
    to_guard
}

/// All of the state folder, or else those of its stores that can be kept out. A store or an agent's
/// state that is linked elsewhere is a part of its own.
fn parts_to_keep_out(state: &Path, asked: &Options, mounts: &MountTable) -> Vec<PathBuf> {
    let is_named = |folder: &Path| {
        ResolvedPath::of(folder).is_ok_and(|resolved| asked.names_part_of(&resolved.end))
    };

    let mut links: Vec<_> = disk::entries(state).map(|entry| entry.path()).collect();
    links.retain(|entry| entry.is_symlink() && !is_named(entry));
    links.sort();

    // Later runs follow these links whoever made them, so the guards must too.
    if !is_named(state) {
        return [vec![state.into()], links].concat();
    }

    // Here commands may add links, which must not turn a guard on something else.
    links.retain(|link| mounts.refuse_planted_links(link).is_ok());

    let stores = [Store::Homes, Store::Stages, Store::Runs];
    let mut folders = stores.map(|store| state.join(store.name())).to_vec();
    folders.retain(|folder| !folder.is_symlink() && !is_named(folder));
    [folders, links].concat()
}

/// A mask would cover an agent's own home too. So a folder that holds that is shown empty instead,
/// and the guard of a path in it only pins the way. `place` is where `folder` leads.
fn guard_around_agents_home(
    folder: PathBuf,
    place: PathBuf,
    asked: &Options,
    mounts: &mut MountTable,
) -> PathBuf {
    let home = asked.home.as_ref().and_then(|it| it.canonicalize().ok());
    if !home.as_ref().is_some_and(|home| home.starts_with(&place)) {
        return folder;
    }

    if home.as_ref() != Some(&place) {
        mounts.insert(place, Mount::Private);
    }
    folder.join(Store::Runs.name())
}
