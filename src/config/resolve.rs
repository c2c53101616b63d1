//! Makes each path of a config start where it is meant to.

use super::keys::{Keys, Workspace};
use super::layer::Layer;
use super::paths::as_on_disk;
use super::source::Source;
use crate::sandbox::{is_pattern, without_exception_mark};
use crate::shell::expand_home;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// `layers` is what `config` was parsed from, so its lists have the same members. Returns the
/// warnings.
pub(super) fn resolve_paths(config: &mut Keys, layers: &Layer) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut resolve = |folder: &Path, path: &mut PathBuf| {
        *path = as_on_disk(&folder.join(expand_home(path)), &mut warnings);
    };

    for (key, paths) in [
        ("read", &mut config.read),
        ("write", &mut config.write),
        ("mcpConfig", &mut config.mcp_config),
    ] {
        // The options' own paths come last, and are absolute.
        let sources = layers.sources_within(key);
        for (index, path) in paths.iter_mut().enumerate() {
            resolve(folder_of(sources.get(index).copied()), path);
        }
    }

    for (key, path) in [
        ("journal", &mut config.journal),
        ("journalKey", &mut config.journal_key),
        ("control", &mut config.control),
        ("cgroup", &mut config.cgroup),
    ] {
        if let Some(path) = path {
            resolve(folder_of(layers.source_of(key)), path);
        }
    }

    // With `via`, the workspace and the Python are the far side's.
    if config.via.is_none() {
        if let Workspace::Folder(workspace) = &mut config.workspace {
            resolve(folder_of(layers.source_of("workspace")), workspace);
        }
        resolve_python(config, folder_of(layers.source_of("python")));
    }

    place_programs(config, layers);
    resolve_hidden_paths(config, layers, &mut warnings);
    warnings
}

/// An empty path is the current folder.
fn folder_of(source: Option<&Source>) -> &Path {
    source.map_or(Path::new(""), |source| &source.folder)
}

/// Each program runs in the folder of its own file, and one that was set in that of the first.
fn place_programs(config: &mut Keys, layers: &Layer) {
    let first_file = config.files.first().map(PathBuf::as_path);
    let folder_for = |source: &Source| -> PathBuf {
        let file = match source.file {
            Some(_) => source.regular_file(),
            None => first_file,
        };
        file.and_then(Path::parent).unwrap_or(Path::new(".")).into()
    };

    if let (Some(via), Some(source)) = (&mut config.via, layers.source_of("via")) {
        via.folder = folder_for(source);
    }
    for (tool, source) in config.tools.iter_mut().zip(layers.sources_within("tools")) {
        tool.command.folder = folder_for(source);
    }

    let sources = layers.sources_within("mcpServers");
    for ((_, server), source) in config.mcp_servers.iter_mut().zip(sources) {
        server.folder = folder_for(source);
    }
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
fn resolve_hidden_paths(config: &mut Keys, layers: &Layer, warnings: &mut Vec<String>) {
    let workspace = config.absolute_workspace();

    let sources = layers.sources_within("hide");
    let is_for_every_workspace =
        |source: &&Source| source.is_default_file && source.project.is_none();

    for (index, entry) in std::mem::take(&mut config.hide).iter().enumerate() {
        let resolved = resolve_entry(entry, &workspace, warnings);
        if sources.get(index).is_some_and(is_for_every_workspace) {
            config.hide_if_present.extend_from_slice(&resolved);
        }
        config.hide.extend(resolved);

        let source = sources.get(index);
        if let Some(project) = source.and_then(|source| project_above(&workspace, source)) {
            hide_from_project(config, entry, project, warnings);
        }
    }
}

/// The folder of the entry of `projects` that this is, free of links, unless it is the workspace.
fn project_above(workspace: &Path, source: &Source) -> Option<PathBuf> {
    // The search for the entry has told of its accents.
    let folder = as_on_disk(&source.project_folder()?, &mut Vec::new());
    let folder = folder.canonicalize().ok()?;
    (folder != workspace.canonicalize().ok()?).then_some(folder)
}

/// Otherwise a start in a subfolder would show what the project hides.
fn hide_from_project(config: &mut Keys, entry: &Path, folder: PathBuf, warnings: &mut Vec<String>) {
    let path = without_exception_mark(entry).unwrap_or(entry);
    if expand_home(path).is_absolute() {
        return;
    }

    for resolved in resolve_entry(entry, &folder, warnings) {
        if resolved.is_absolute() {
            config.hide.push(resolved);
        } else {
            config.hide_also_from.push((resolved, folder.clone()));
        }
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
