//! The variables that commands get. Of the host's, only the path and the locale pass.

use super::home::OwnFolders;
use super::machine::Machine;
use super::options::Options;
use super::toolchains::{self, RustHomes};
use crate::error::{Error, Result};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

pub(crate) type Variables = BTreeMap<OsString, OsString>;

pub(super) fn for_commands(
    asked: &Options,
    machine: &Machine,
    folders: &OwnFolders,
    rust: Option<&RustHomes>,
) -> Variables {
    let mut env = Variables::new();
    env.insert("PATH".into(), toolchains::search_path(asked, machine));
    env.insert("HOME".into(), folders.home.clone().into());
    env.insert("TMPDIR".into(), folders.tmp.clone().into());

    env.insert("LANG".into(), "C.UTF-8".into());
    for (name, value) in &machine.variables {
        if is_locale(name) {
            env.insert(name.clone(), value.clone());
        }
    }

    // rustup looks in the home unless it is told otherwise.
    if let Some(rust) = rust
        && rust.rustup.is_dir()
        && rust.rustup != folders.home.join(".rustup")
    {
        env.insert("RUSTUP_HOME".into(), rust.rustup.clone().into());
    }

    // The JVM sizes its heap by the machine, and would not start under the limit.
    let limits = [asked.memory_mib, asked.total_memory_mib];
    if let Some(mib) = limits.into_iter().flatten().min() {
        let option = format!("-XX:MaxRAM={mib}m");
        env.insert("JAVA_TOOL_OPTIONS".into(), option.into());
    }

    // The owner's come last, and so win.
    env.extend(asked.env.clone());
    env
}

fn is_locale(name: &OsStr) -> bool {
    name == "LANG" || name == "LANGUAGE" || name.as_encoded_bytes().starts_with(b"LC_")
}

/// Refuses a variable that the kernel could not pass on as it is.
pub(crate) fn check_variable(name: &OsStr, value: &OsStr) -> Result<()> {
    let holds = |text: &OsStr, byte| text.as_encoded_bytes().contains(&byte);

    let is_bad_name = name.is_empty() || holds(name, b'=') || holds(name, 0);
    if is_bad_name || holds(value, 0) {
        return Err(Error::invalid(format!(
            "the variable {name:?} cannot be set: a name is not empty and has no '=', and nothing \
             has a NUL"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests;
