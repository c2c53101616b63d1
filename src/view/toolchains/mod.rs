//! Makes the owner's toolchains visible, and not the credentials beside them. `docs/toolchains.md`
//! states the result.
//!
//! Start at `table.rs`, which says what is shown of each toolchain. `search.rs` finds the
//! installations, `installation.rs` and `store.rs` apply the rows, and `needs.rs` leads commands to
//! what is shown.

mod excerpt;
mod installation;
mod mise;
mod needs;
mod part;
pub(super) mod python;
mod search;
mod store;
mod table;
mod toml;
#[cfg(any(test, fuzzing))]
#[path = "../../../tests/fuzz/toml_checks.rs"]
pub(crate) mod toml_checks;

pub(super) use needs::Needs;

use super::machine::Machine;
use super::mounts::MountTable;
use super::options::Options;
use crate::plan::Mount;
use crate::shell::find_on_path;
use installation::NamedBy;
use search::Search;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The `PATH` that commands get.
pub(super) fn search_path(asked: &Options, machine: &Machine) -> OsString {
    if let Some(path) = asked.env.get(OsStr::new("PATH")) {
        return path.clone();
    }
    let inherited = machine.variable("PATH");
    inherited.unwrap_or(DEFAULT_PATH.as_ref()).into()
}

/// Shows the toolchains, and returns what else they need.
pub(super) fn show(asked: &Options, machine: &Machine, mounts: &mut MountTable) -> Needs {
    let path = search_path(asked, machine);
    let mut search = Search { mounts, machine };

    for folder in std::env::split_paths(&path) {
        if folder.is_absolute() {
            search.show_folder(&folder, NamedBy::Owner);
        }
    }

    if let Some(python) = named_python(asked, &path) {
        search.show_named(&python);
    }
    for program in &asked.programs {
        search.show_named(program);
    }
    for program in &asked.lone_programs {
        search.mounts.show_if_present(program, Mount::Read);
    }

    let needs = store::show_all(&path, machine, search.mounts);
    for name in table::WORKSPACE_PYTHONS {
        let python = search.mounts.workspace().join(name);
        search.show_program(&python, NamedBy::Anybody);
    }
    needs
}

fn named_python(asked: &Options, path: &OsStr) -> Option<PathBuf> {
    let python = asked.python.as_ref()?;
    if python.contains('/') {
        Some(python.into())
    } else {
        find_on_path(python, path)
    }
}

#[cfg(test)]
mod tests;
