//! Where the command's default config lies, and what keeps it from a sandbox.
//!
//! A command that wrote it would choose the settings of every later run. So each sandbox guards it,
//! whether it has been read or not, and whether it exists or not.

use super::machine::Machine;
use super::mounts::MountTable;
use super::options::Options;
use super::path::ResolvedPath;
use crate::plan::Placeholder;
use std::path::{Path, PathBuf};

const IN_CONFIG_HOME: &str = "agent-socket/config.json";
/// A run that starts beside this one may read the placeholder.
const NO_SETTINGS: &str = "{}\n";

/// The file that the command reads, as the owner's variables spell it.
pub(crate) fn default_config(machine: &Machine) -> PathBuf {
    match absolute_path_in("XDG_CONFIG_HOME", machine) {
        Some(folder) => folder.join(IN_CONFIG_HOME),
        None => in_the_home(machine),
    }
}

/// That file, and the one that the owner's other shells read if they lack the variable.
pub(crate) fn default_configs(machine: &Machine) -> Vec<PathBuf> {
    let mut files = vec![default_config(machine), in_the_home(machine)];
    files.dedup();
    files
}

/// The folder with which that file's path begins, since a variable names it.
#[cfg(feature = "cli")]
pub(super) fn named_folder(machine: &Machine) -> &Path {
    absolute_path_in("XDG_CONFIG_HOME", machine).unwrap_or(named_home(machine))
}

fn in_the_home(machine: &Machine) -> PathBuf {
    named_home(machine).join(".config").join(IN_CONFIG_HOME)
}

fn named_home(machine: &Machine) -> &Path {
    absolute_path_in("HOME", machine).unwrap_or(&machine.home)
}

fn absolute_path_in<'a>(variable: &str, machine: &'a Machine) -> Option<&'a Path> {
    let path = Path::new(machine.variable(variable)?);
    path.is_absolute().then_some(path)
}

/// Whether commands could read the file, or change what its path leads to.
pub(super) fn is_within_reach(file: &Path, mounts: &MountTable) -> bool {
    let is_shown = |resolved: ResolvedPath| mounts.is_shown(&resolved.end);
    mounts.is_exposed(file) || ResolvedPath::of(file).is_ok_and(is_shown)
}

/// The file's folder, to be frozen. That holds even while the owner's editor replaces the file.
/// It is `None` if the owner has asked to work in there.
pub(super) fn folder_to_reserve(file: &Path, asked: &Options) -> Option<Placeholder> {
    let folder = file.parent()?;
    let target = ResolvedPath::of(folder).ok()?.end;

    (!asked.names_part_of(&target)).then(|| Placeholder {
        path: folder.into(),
        text: None,
    })
}

pub(super) fn placeholder_for(file: &Path) -> Placeholder {
    Placeholder {
        path: file.into(),
        text: Some(NO_SETTINGS.into()),
    }
}

/// For a tier without mounts.
pub(crate) fn unguarded_warning(file: &Path) -> String {
    format!(
        "commands can read and write {}, which later runs obey; only full isolation prevents that",
        file.display()
    )
}
