//! The folders above a workspace that lies in the private home or in a private temporary folder.
//!
//! They exist only to hold the workspace's mount. To a command they look like the owner's own, but
//! what it writes there, as with `git worktree add ../w`, never reaches the owner.

use super::environment::Variables;
use super::mounts::MountTable;
use std::path::{Path, PathBuf};

/// The folders of the home that programs fill unasked, beside those with a dot.
const PROGRAMS_FOLDERS: [&str; 8] = [
    "go",
    "node_modules",
    "perl5",
    "R",
    "nltk_data",
    "scikit_learn_data",
    "sdk",
    "snap",
];

const PROGRAMS_SUBFOLDERS: [&str; 5] = [
    ".local/bin",
    ".local/lib",
    ".local/share",
    ".local/state",
    "go/pkg",
];

#[derive(Default)]
pub(crate) struct Scaffolding {
    /// The workspace's parent, if nothing else needs it. It becomes read-only.
    pub(super) sealed: Option<PathBuf>,
    /// Those that have to stay writable, and are looked into at the end.
    pub(crate) open: Vec<PathBuf>,
    /// The private home, if they lie in it.
    pub(crate) home: Option<PathBuf>,
}

impl Scaffolding {
    /// `own_folders` are the private ones, `home` among them. `owners_env` is what the owner set.
    pub(super) fn find(
        mounts: &MountTable,
        own_folders: &[PathBuf],
        home: &Path,
        owners_env: &Variables,
    ) -> Self {
        let mut found = Self::default();
        let is_own = |folder: &&Path| own_folders.iter().any(|own| own == folder);
        let Some(parent) = mounts.workspace().parent() else {
            return found;
        };
        let Some(top) = parent.ancestors().find(is_own) else {
            return found;
        };
        found.home = (top == home).then(|| home.into());

        if parent == top {
            found.open.push(top.into());
            return found;
        }

        let way: Vec<_> = parent.ancestors().take_while(|it| *it != top).collect();
        let has_a_row = |folder: &&Path| mounts.shown().contains_key(*folder);
        if way.iter().any(has_a_row) {
            return found;
        }

        // Programs write `~/.config` and `~/go/pkg`, but nothing in `~/go/src/example.org`.
        let is_programs = |folder: &Path| top == home && is_programs_folder(folder, home);
        for folder in way {
            if is_programs(folder) || is_named_in(owners_env, folder, mounts) {
                continue;
            }
            if folder == parent {
                found.sealed = Some(folder.into());
            } else {
                found.open.push(folder.into());
            }
        }
        found
    }
}

/// Whether programs make this name in the home for their settings and caches.
pub(crate) fn is_programs_name(name: &str) -> bool {
    name.starts_with('.') || PROGRAMS_FOLDERS.contains(&name)
}

fn is_programs_folder(folder: &Path, home: &Path) -> bool {
    let below = folder.strip_prefix(home).unwrap_or(folder);
    let is_at_top = folder.parent() == Some(home);
    let below = below.to_string_lossy();
    (is_at_top && is_programs_name(&below)) || PROGRAMS_SUBFOLDERS.contains(&&*below)
}

/// A variable such as `CARGO_TARGET_DIR` sends writes there on purpose.
fn is_named_in(env: &Variables, folder: &Path, mounts: &MountTable) -> bool {
    let leads_there = |path: &Path| path.starts_with(folder) && !mounts.is_shown(path);
    env.values()
        .any(|value| std::env::split_paths(value).any(|path| leads_there(&path)))
}
