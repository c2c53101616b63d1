//! The folders in which we keep what commands wrote, and how they are kept from every sandbox.

use super::machine::Machine;
use super::mounts::MountTable;
use super::options::{Isolation, Options};
use super::path::ResolvedPath;
use crate::plan::Mount;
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
    #[cfg(feature = "config")]
    pub(crate) fn path(self, machine: &Machine) -> PathBuf {
        state_folder(machine).join(self.name())
    }

    /// Only its last name could be a link.
    pub(super) fn place(self, machine: &Machine) -> PathBuf {
        let state = state_folder(machine);
        let state = ResolvedPath::of(&state).map_or(state, |resolved| resolved.end);
        state.join(self.name())
    }

    fn name(self) -> &'static str {
        match self {
            Self::Homes => "homes",
            Self::Stages => "stages",
            Self::Runs => "runs",
        }
    }

    fn contents(self) -> &'static str {
        match self {
            Self::Homes => "the kept homes",
            Self::Stages => "the stages",
            Self::Runs => "the runs",
        }
    }

    /// Keeps it out of a view that would show it. Returns the folder, if that takes a guard.
    pub(super) fn keep_out_of_view(
        self,
        asked: &Options,
        machine: &Machine,
        mounts: &mut MountTable,
        warnings: &mut Vec<String>,
    ) -> Option<PathBuf> {
        let store = self.place(machine);
        if !mounts.is_shown(&store) || asked.names_part_of(&store) {
            return None;
        }

        // A command's link must not turn the guard on something else.
        let state = state_folder(machine);
        if store.is_symlink() || mounts.refuse_planted_links(&state).is_err() {
            return None;
        }
        if mounts.tier() == Isolation::Full {
            return Some(store);
        }

        let will_be_made = match self {
            Self::Homes => asked.keep_home,
            Self::Stages => false,
            // No run is kept where commands could change it.
            Self::Runs => asked.is_kept_run && !mounts.is_writable(&store),
        };
        if !store.exists() && !will_be_made {
            return None;
        }
        if mounts.is_writable(&store) {
            warnings.push(format!(
                "commands can read and change {} of all workspaces, because {} lies in \
                 a writable folder; set XDG_STATE_HOME to another, or use full isolation",
                self.contents(),
                store.display()
            ));
        } else {
            mounts.insert(store, Mount::Private);
        }
        None
    }
}

pub(super) fn state_folder(machine: &Machine) -> PathBuf {
    match machine.variable("XDG_STATE_HOME").map(Path::new) {
        Some(folder) if folder.is_absolute() => folder.join("agent-socket"),
        _ => machine.home.join(".local/state/agent-socket"),
    }
}
