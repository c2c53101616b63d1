//! Makes each path of a config start where it is meant to.

use super::document::Document;
use super::keys::{Keys, Workspace};
use super::paths::as_on_disk;
use crate::sandbox::{is_pattern, without_exception_mark};
use crate::shell::expand_home;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Returns the warnings.
pub(super) fn resolve_paths(config: &mut Keys, document: &Document) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut resolve = |key: &str, path: &mut PathBuf| {
        let joined = document.folder_for(key).join(expand_home(path));
        *path = as_on_disk(&joined, &mut warnings);
    };

    for path in &mut config.read {
        resolve("read", path);
    }
    for path in &mut config.write {
        resolve("write", path);
    }
    for path in &mut config.mcp_config {
        resolve("mcpConfig", path);
    }
    if let Some(journal) = &mut config.journal {
        resolve("journal", journal);
    }
    if let Some(key) = &mut config.journal_key {
        resolve("journalKey", key);
    }
    if let Some(control) = &mut config.control {
        resolve("control", control);
    }
    if let Some(cgroup) = &mut config.cgroup {
        resolve("cgroup", cgroup);
    }

    // With `via`, the workspace and the Python are the far side's.
    if config.via.is_none() {
        if let Workspace::Folder(workspace) = &mut config.workspace {
            resolve("workspace", workspace);
        }
        resolve_python(config, document.folder_for("python"));
    }

    resolve_hidden_paths(config, &mut warnings);
    warnings
}

fn resolve_python(config: &mut Keys, folder: &Path) {
    // A name without a slash is looked up on the PATH.
    if let Some(python) = &mut config.python
        && python.contains('/')
    {
        let path = folder.join(expand_home(Path::new(python)));
        *python = path.to_string_lossy().into_owned();
    }
}

/// The paths of `hide` start at the workspace, so that must be resolved first.
fn resolve_hidden_paths(config: &mut Keys, warnings: &mut Vec<String>) {
    let workspace = config.workspace();
    let workspace = std::path::absolute(&workspace).unwrap_or(workspace);

    for entry in std::mem::take(&mut config.hide) {
        let resolved = resolve_entry(&entry, &workspace, warnings);
        config.hide.extend(resolved);
    }
}

fn resolve_entry(entry: &Path, workspace: &Path, warnings: &mut Vec<String>) -> Vec<PathBuf> {
    match without_exception_mark(entry) {
        Some(rest) if rest.starts_with("~") => {
            let mut exception = OsString::from("!");
            exception.push(expand_home_in_pattern(rest));
            vec![exception.into()]
        }
        _ if is_pattern(entry) => resolve_pattern(entry, workspace, warnings),
        _ => vec![as_on_disk(&workspace.join(expand_home(entry)), warnings)],
    }
}

/// A relative pattern stays so, since its meaning depends on its slashes and its first character.
fn resolve_pattern(pattern: &Path, workspace: &Path, warnings: &mut Vec<String>) -> Vec<PathBuf> {
    let pattern = expand_home_in_pattern(pattern);
    let joined = workspace.join(&pattern);
    let on_disk = as_on_disk(&joined, warnings);

    // A command may have made the name with other accents, so that never replaces the pattern.
    if on_disk == joined {
        vec![pattern]
    } else {
        vec![pattern, on_disk]
    }
}

/// It keeps a slash at the end, which asks for a folder.
fn expand_home_in_pattern(pattern: &Path) -> PathBuf {
    let mut expanded = expand_home(pattern);
    if pattern.as_os_str().as_encoded_bytes().ends_with(b"/") {
        expanded.push("");
    }
    expanded
}
