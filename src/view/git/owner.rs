//! What the owner's git reads in every repository: their configs, and their environment.

use super::bounds::{MAX_FILE_BYTES, refusal};
use super::reader::{Reader, as_path};
use super::syntax::Setting;
use crate::error::Result;
use crate::shell::find_on_path;
use crate::view::machine::Machine;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The variables that stand for a setting.
const VARIABLES: [(&str, &str); 9] = [
    ("GIT_ASKPASS", "core.askpass"),
    ("GIT_EDITOR", "core.editor"),
    ("GIT_EXTERNAL_DIFF", "diff.external"),
    ("GIT_PAGER", "core.pager"),
    ("GIT_PROXY_COMMAND", "core.gitproxy"),
    ("GIT_SEQUENCE_EDITOR", "sequence.editor"),
    ("GIT_SSH", "core.sshcommand"),
    ("GIT_SSH_COMMAND", "core.sshcommand"),
    ("GIT_TEMPLATE_DIR", "init.templatedir"),
];
/// The place of the home among the fields of a line in `/etc/passwd`.
const HOME_FIELD: usize = 5;

/// Every config outside the repositories. One that a variable overrides is among them, since the
/// owner's other shells may lack that variable.
pub(super) fn all_configs(machine: &Machine) -> Vec<PathBuf> {
    let mut configs = vec![
        machine.system_path("/etc/gitconfig"),
        prefix(machine).join("etc/gitconfig"),
        machine.home.join(".config/git/config"),
    ];
    configs.extend(usual_user_configs(machine));
    configs.extend(path_in(machine, "GIT_CONFIG_SYSTEM"));
    configs.extend(path_in(machine, "GIT_CONFIG_GLOBAL"));

    configs.dedup();
    configs
}

/// The user's own configs, in the order in which git reads them.
pub(super) fn user_configs(machine: &Machine) -> Vec<PathBuf> {
    match path_in(machine, "GIT_CONFIG_GLOBAL") {
        Some(config) => vec![config],
        None => usual_user_configs(machine).into(),
    }
}

fn usual_user_configs(machine: &Machine) -> [PathBuf; 2] {
    [
        user_folder(machine).join("config"),
        machine.home.join(".gitconfig"),
    ]
}

pub(super) fn user_folder(machine: &Machine) -> PathBuf {
    match path_in(machine, "XDG_CONFIG_HOME") {
        Some(configs) => configs.join("git"),
        None => machine.home.join(".config/git"),
    }
}

fn path_in(machine: &Machine, variable: &str) -> Option<PathBuf> {
    // This fails for an empty value, which names nothing to git either.
    std::path::absolute(machine.variable(variable)?).ok()
}

/// Where git is installed, such as `/usr`.
fn prefix(machine: &Machine) -> PathBuf {
    let path = machine.variable("PATH").unwrap_or_default();
    if let Some(git) = find_on_path("git", path)
        && let Some(prefix) = git.ancestors().nth(2)
    {
        return prefix.into();
    }
    machine.system_path("/usr")
}

/// The settings that the environment gives.
pub(super) fn settings(machine: &Machine) -> Vec<Setting> {
    let mut settings = Vec::new();
    let mut add = |key: &[u8], value: &OsStr| {
        settings.push(Setting {
            key: key.to_ascii_lowercase(),
            value: Some(value.as_bytes().into()),
        });
    };

    for (variable, key) in VARIABLES {
        if let Some(value) = machine.variable(variable) {
            add(key.as_bytes(), value);
        }
    }

    // The pairs are taken as far as they go, so that `GIT_CONFIG_COUNT` need not be parsed.
    let mut number = 0;
    while let Some(key) = machine.variable(&format!("GIT_CONFIG_KEY_{number}"))
        && let Some(value) = machine.variable(&format!("GIT_CONFIG_VALUE_{number}"))
    {
        add(key.as_bytes(), value);
        number += 1;
    }
    settings
}

/// A path from a config, with its `~`, `~user` or `%(prefix)` replaced. It may be relative.
pub(super) fn expand(written: &[u8], machine: &Machine, reader: &mut Reader) -> Result<PathBuf> {
    reader.count_path(as_path(written))?;

    let written = written.strip_prefix(b":(optional)").unwrap_or(written);
    if let Some(rest) = written.strip_prefix(b"%(prefix)/") {
        return Ok(prefix(machine).join(as_path(rest)));
    }
    let Some(after_tilde) = written.strip_prefix(b"~") else {
        return Ok(as_path(written).into());
    };

    let slash = after_tilde.iter().position(|&byte| byte == b'/');
    let (user, rest) = after_tilde.split_at(slash.unwrap_or(after_tilde.len()));
    let Some(home) = home_of(user, machine, reader)? else {
        return Err(refusal(as_path(written), "that user's home is not known"));
    };

    let mut expanded = home.into_os_string();
    expanded.push(OsStr::from_bytes(rest));
    Ok(expanded.into())
}

fn home_of(user: &[u8], machine: &Machine, reader: &mut Reader) -> Result<Option<PathBuf>> {
    if user.is_empty() {
        return Ok(Some(machine.home.clone()));
    }

    let users = reader.read_start(&machine.system_path("/etc/passwd"), MAX_FILE_BYTES)?;
    for line in users.unwrap_or_default().split(|&byte| byte == b'\n') {
        let fields: Vec<&[u8]> = line.split(|&byte| byte == b':').collect();
        if fields.first() == Some(&user) {
            return Ok(fields.get(HOME_FIELD).map(|home| as_path(home).into()));
        }
    }

    // A user from a directory service is not in that file.
    let is_the_owner = machine.variable("USER").map(Path::new) == Some(as_path(user));
    Ok(is_the_owner.then(|| machine.home.clone()))
}
