//! The variables that commands get. Of the host's, only the path, the locale and the time zone
//! pass here. `accounts.rs` and `certificates.rs` add theirs.

use super::home::OwnFolders;
use super::machine::Machine;
use super::options::Options;
use super::toolchains::{self, Needs};
use crate::error::{Error, Result};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

pub(crate) type Variables = BTreeMap<OsString, OsString>;

pub(super) fn for_commands(
    asked: &Options,
    machine: &Machine,
    folders: &OwnFolders,
    toolchains: &Needs,
) -> Variables {
    let mut env = Variables::new();
    env.insert("PATH".into(), toolchains::search_path(asked, machine));
    env.insert("HOME".into(), folders.home.clone().into());
    env.insert("TMPDIR".into(), folders.tmp.clone().into());

    // Nobody is at a terminal, so programs should neither page nor draw.
    env.insert("TERM".into(), "dumb".into());

    env.insert("LANG".into(), "C.UTF-8".into());
    for (name, value) in &machine.variables {
        if is_locale(name) || name == "TZ" {
            env.insert(name.clone(), value.clone());
        }
    }

    env.extend(toolchains.variables(&folders.home));

    // zsh writes each here-document to a file, and does not heed `TMPDIR`.
    if folders.are_known_only_by_variables {
        env.insert("TMPPREFIX".into(), folders.tmp.join("zsh").into());
    }

    let java_options = java_options(asked, folders);
    if !java_options.is_empty() {
        env.insert(
            "JAVA_TOOL_OPTIONS".into(),
            java_options.join(OsStr::new(" ")),
        );
    }

    // The owner's come last, and so win.
    env.extend(asked.env.clone());
    env
}

fn java_options(asked: &Options, folders: &OwnFolders) -> Vec<OsString> {
    let mut options = Vec::new();

    // The JVM sizes its heap by the machine, and would not start under the limit.
    let limits = [asked.memory_mib, asked.total_memory_mib];
    if let Some(mib) = limits.into_iter().flatten().min() {
        options.push(format!("-XX:MaxRAM={mib}m").into());
    }

    // It heeds neither `HOME` nor `TMPDIR`.
    if folders.are_known_only_by_variables {
        options.push(java_property("user.home", &folders.home));
        options.push(java_property("java.io.tmpdir", &folders.tmp));
    }
    options
}

/// The JVM splits its options at blanks, except within quotes. It knows no escapes.
fn java_property(name: &str, path: &Path) -> OsString {
    let mut option = format!("-D{name}=").into_bytes();
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b'"' => option.extend(b"'\"'"),
            b'\'' | b' ' | b'\t'..=b'\r' => option.extend([b'"', byte, b'"']),
            _ => option.push(byte),
        }
    }
    OsString::from_vec(option)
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
