//! Commands' own home and temporary folders, and the files that the home starts with.

use super::git::{self, UserSetting};
use super::kept_home;
use super::machine::Machine;
use super::mounts::MountTable;
use super::options::{Isolation, Options};
use super::path::ResolvedPath;
use crate::error::Result;
use crate::plan::{KeptHome, Mount, Plan, PlannedFile, PlannedLink};
use crate::sys;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// In the private home. It lists what is hidden in the workspace, on which `git add -A` would fail.
pub(crate) const IGNORE_FILE: &str = ".agent-socket-ignore";

const ZSH_FILE: &str = ".zlogin";
const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// For when the real home's path is taken.
const SPARE_HOME: &str = "/private/home";
/// Where copies of certificates go under full isolation. It is part of the read-only root.
const CERTIFICATES: &str = "/.agent-socket-certificates";
/// The same, for copies of toolchains' settings.
const SETTINGS: &str = "/.agent-socket-settings";
/// Short enough that the path of a socket fits under it.
const MAX_SCRATCH_BASE_BYTES: usize = 40;

/// What commands get as `HOME` and `TMPDIR`.
pub(super) struct OwnFolders {
    pub(super) home: PathBuf,
    pub(super) tmp: PathBuf,
    /// Whether a program that asks the account for the home, or uses `/tmp`, would go wrong.
    pub(super) are_known_only_by_variables: bool,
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
            are_known_only_by_variables: false,
        }
    } else {
        plan_scratch(machine, mounts, plan)?
    };

    // Only a mount can give the kept home another path than its own.
    let is_full = mounts.tier() == Isolation::Full;
    plan.kept_home = kept_home::plan(asked, machine, mounts, is_full.then_some(&folders.home))?;

    if let Some(kept) = &plan.kept_home {
        folders.home = kept.path.clone();
        if !is_full {
            folders.are_known_only_by_variables = true;
            mounts.insert(kept.path.clone(), Mount::Write);
        }
    } else if mounts.tier() == Isolation::None {
        folders.home = asked.home.as_ref().unwrap_or(&machine.home).clone();
    } else if let Some(agents_home) = &asked.home {
        folders.home = agents_home.canonicalize()?;
        plan.agents_home = Some(folders.home.clone());
    }

    // A home that is reached through a link answers to both paths.
    if let Some(named) = machine.variable("HOME")
        && let Ok(resolved) = ResolvedPath::of(named.as_ref())
    {
        mounts.add_links(resolved.links);
    }
    Ok(folders)
}

/// The folder for copies of certificates, which commands can read and not write.
pub(super) fn certificates_folder(plan: &Plan) -> PathBuf {
    match &plan.scratch {
        Some(scratch) => scratch.join("certificates"),
        None => CERTIFICATES.into(),
    }
}

/// The same, for copies of toolchains' settings.
pub(super) fn settings_folder(plan: &Plan) -> PathBuf {
    match &plan.scratch {
        Some(scratch) => scratch.join("settings"),
        None => SETTINGS.into(),
    }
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
    Ok(OwnFolders {
        home,
        tmp,
        are_known_only_by_variables: mounts.tier() == Isolation::Landlock,
    })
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

/// No link in a kept home is followed, not even one of ours. So a file that is planned behind such
/// a link is planned where that leads.
pub(super) fn plan_files_past_links(mounts: &MountTable, plan: &mut Plan) {
    for file in &mut plan.files {
        let mut above = file.path.ancestors().skip(1);
        if let Some(link) = above.find(|step| mounts.links().contains_key(*step))
            && let Ok(target) = ResolvedPath::of(link)
            && let Ok(rest) = file.path.strip_prefix(link)
        {
            file.path = target.end.join(rest);
        }
    }
}

/// Plans git's settings for commands' home.
pub(super) fn plan_git_files(
    settings: &[UserSetting],
    machine: &Machine,
    mounts: &MountTable,
    home: &Path,
    plan: &mut Plan,
) {
    plan.files.push(PlannedFile {
        path: home.join(".gitconfig"),
        text: git::config_for_commands(settings, IGNORE_FILE),
    });

    // Each run hides other paths, so two that share a kept home must not share this file.
    let mut path = home.join(IGNORE_FILE);
    if plan.kept_home.is_some()
        && mounts.tier() == Isolation::Full
        && let Some(private) = private_folders(home, mounts).iter().rfind(|it| *it != home)
    {
        let target = private.join(IGNORE_FILE);
        plan.links.push(PlannedLink {
            path,
            target: target.clone(),
        });
        path = target;
    }

    let text = git::ignores_for_commands(settings, machine, mounts);
    plan.files.push(PlannedFile { path, text });
}

/// In a home without start-up files, zsh clears the screen, and our warnings with it, and opens a
/// menu for new users. Any one file prevents that. This one is read only by login shells.
pub(super) fn plan_zsh_file(asked: &Options, machine: &Machine, home: &Path, plan: &mut Plan) {
    let shell = Path::new(machine.variable("SHELL").unwrap_or_default());
    let name = shell.file_name().unwrap_or_default();

    // `shell --run` can come to any run that is in the store.
    let may_get_shell = asked.is_for_owners_shell || asked.is_kept_run;
    if !may_get_shell || !name.as_encoded_bytes().starts_with(b"zsh") {
        return;
    }

    // In a kept home, a planned file would replace the one that is there, even behind a closed folder.
    if let Some(kept) = &plan.kept_home {
        let file = kept.store.join(KeptHome::FILES).join(ZSH_FILE);
        let found = file.symlink_metadata();
        if !found.is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return;
        }
    }

    plan.files.push(PlannedFile {
        path: home.join(ZSH_FILE),
        text: String::new(),
    });
}

/// An agent's home keeps the git config that it got first, which may be from before Git LFS was
/// set up. Large files would then be committed whole, and nothing would say so.
pub(super) fn set_lfs_for_agent(
    settings: &[UserSetting],
    plan: &Plan,
    env: &mut BTreeMap<OsString, OsString>,
) {
    if plan.agents_home.is_some() && !env.contains_key(OsStr::new("GIT_CONFIG_COUNT")) {
        for (name, value) in git::lfs_variables(settings) {
            env.insert(name.into(), value.into());
        }
    }
}

#[cfg(test)]
mod tests;
