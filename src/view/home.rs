//! Commands' own home and temporary folders, and the files that the home starts with.

use super::git;
use super::machine::Machine;
use super::mounts::MountTable;
use super::options::{Isolation, Options};
use super::toolchains::RustHomes;
use crate::error::Result;
use crate::plan::{Mount, Plan, PlannedFile, PlannedLink};
use crate::sys;
use std::path::{Path, PathBuf};

/// In the private home. It lists what is hidden in the workspace, on which `git add -A` would fail.
pub(crate) const IGNORE_FILE: &str = ".agent-socket-ignore";

const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// For when the real home's path is taken.
const SPARE_HOME: &str = "/private/home";
/// Short enough that the path of a socket fits under it.
const MAX_SCRATCH_BASE_BYTES: usize = 40;

/// What commands get as `HOME` and `TMPDIR`.
pub(super) struct OwnFolders {
    pub(super) home: PathBuf,
    pub(super) tmp: PathBuf,
}

pub(super) fn choose_folders(
    asked: &Options,
    machine: &Machine,
    mounts: &mut MountTable,
    plan: &mut Plan,
) -> Result<OwnFolders> {
    let mut folders = if mounts.tier() == Isolation::Full {
        OwnFolders {
            home: path_for_private_home(machine, mounts),
            tmp: "/tmp".into(),
        }
    } else {
        plan_scratch(machine, mounts, plan)?
    };

    if mounts.tier() == Isolation::None {
        folders.home = asked.home.as_ref().unwrap_or(&machine.home).clone();
    } else if let Some(lasting_home) = &asked.home {
        folders.home = lasting_home.canonicalize()?;
    }
    Ok(folders)
}

/// The private home has the real one's path if it can, so that toolchains are where they expect.
fn path_for_private_home(machine: &Machine, mounts: &MountTable) -> PathBuf {
    let home = &machine.home;
    let is_taken = home == Path::new("/") || home.starts_with("/dev") || mounts.is_shown(home);

    if is_taken {
        SPARE_HOME.into()
    } else {
        home.clone()
    }
}

/// Plans a private folder on the host's disk, for the tiers that have no tmpfs of their own.
fn plan_scratch(machine: &Machine, mounts: &mut MountTable, plan: &mut Plan) -> Result<OwnFolders> {
    let name = format!("agent-socket-{:016x}", sys::random()?);
    let scratch = scratch_base(machine, mounts.workspace()).join(name);
    let tmp = scratch.join("tmp");
    let home = scratch.join("home");

    for folder in [&tmp, &home] {
        plan.folders.push(folder.clone());
        mounts.insert(folder.clone(), Mount::Write);
    }
    plan.scratch = Some(scratch);
    Ok(OwnFolders { home, tmp })
}

fn scratch_base(machine: &Machine, workspace: &Path) -> PathBuf {
    let named = machine.variable("TMPDIR").map(Path::new);

    for candidate in named.into_iter().chain([Path::new("/tmp")]) {
        if let Ok(base) = candidate.canonicalize()
            && base.as_os_str().len() <= MAX_SCRATCH_BASE_BYTES
            && !base.starts_with(workspace)
        {
            return base;
        }
    }
    "/var/tmp".into()
}

/// The folders that start empty under full isolation: all those for which the host's is not shown.
pub(super) fn private_folders(home: &Path, mounts: &MountTable) -> Vec<PathBuf> {
    let mut folders = TEMPORARY_FOLDERS.map(PathBuf::from).to_vec();
    folders.push(home.into());

    folders.retain(|folder| !mounts.is_shown(folder));
    folders
}

/// Plans git's settings for commands' home, and links from it to Cargo's downloads.
pub(super) fn plan_home_files(
    asked: &Options,
    machine: &Machine,
    home: &Path,
    rust: Option<&RustHomes>,
    plan: &mut Plan,
) {
    let config = git::config_for_commands(machine, IGNORE_FILE);
    plan.files.push(PlannedFile {
        path: home.join(".gitconfig"),
        text: config,
    });
    let ignores = git::ignores_for_commands(asked, machine);
    plan.files.push(PlannedFile {
        path: home.join(IGNORE_FILE),
        text: ignores,
    });

    // A lasting home is the agent's to change, so nothing is made below its top.
    let is_lasting = asked.home.is_some();
    let cargo_in_home = home.join(".cargo");
    if let Some(rust) = rust
        && !is_lasting
        && rust.cargo != cargo_in_home
    {
        for name in RustHomes::CARGO_CACHES {
            let cache = rust.cargo.join(name);
            if cache.is_dir() {
                plan.links.push(PlannedLink {
                    path: cargo_in_home.join(name),
                    target: cache,
                });
            }
        }
    }
}

#[cfg(test)]
mod tests;
