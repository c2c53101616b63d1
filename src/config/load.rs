//! Reads a config file, and resolves the paths in it.

use super::jsonc;
use super::keys::{Config, Workspace};
use super::paths::{as_on_disk, expand_home};
use crate::error::{Context, Error, Result};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

const MAX_MIB: usize = 4;
const MAX_BYTES: usize = MAX_MIB << 20;

/// The paths of `hide` are left for [`resolve_hidden_paths`].
pub(crate) fn load(file: &Path, warnings: &mut Vec<String>) -> Result<Config> {
    let name = file.display();
    let bytes = read_bounded(file).context(format_args!("cannot read the config {name}"))?;
    if bytes.len() > MAX_BYTES {
        return Err(Error::invalid(format!(
            "the config {name} is larger than {MAX_MIB} MiB"
        )));
    }

    let mut config: Config = jsonc::parse(&bytes).map_err(|mistake| {
        Error::invalid(format!("{name}, line {}: {}", mistake.line, mistake.cause))
    })?;

    // One that comes through a pipe has no folder, and nothing to hide.
    if file.is_file() {
        config.file = Some(std::path::absolute(file)?);
    }
    resolve_paths(&mut config, warnings);
    Ok(config)
}

/// Reads one byte more than is allowed, so that a file that is too large shows.
fn read_bounded(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut reader = File::open(file)?.take(MAX_BYTES as u64 + 1);
    reader.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Makes the paths start at the home or at the config's folder.
fn resolve_paths(config: &mut Config, warnings: &mut Vec<String>) {
    let folder = config.folder().map(Path::to_owned).unwrap_or_default();
    let mut resolve = |path: &mut PathBuf| {
        *path = as_on_disk(&folder.join(expand_home(path)), warnings);
    };

    for path in config.read.iter_mut().chain(&mut config.write) {
        resolve(path);
    }
    if let Some(journal) = &mut config.journal {
        resolve(journal);
    }
    if let Some(control) = &mut config.control {
        resolve(control);
    }

    // With `via`, the workspace and the Python are the far side's.
    if config.via.is_some() {
        return;
    }
    if let Workspace::Folder(workspace) = &mut config.workspace {
        resolve(workspace);
    }

    // A name without a slash is looked up on the PATH.
    if let Some(python) = &mut config.python
        && python.contains('/')
    {
        let path = folder.join(expand_home(Path::new(python)));
        *python = path.to_string_lossy().into_owned();
    }
}

/// The paths of `hide` start at the workspace, so this must come after any change to that.
pub(crate) fn resolve_hidden_paths(config: &mut Config, warnings: &mut Vec<String>) {
    let workspace = config.workspace();
    for path in &mut config.hide {
        let given = expand_home(path);
        let absolute = std::path::absolute(workspace.join(&given)).unwrap_or(given);
        *path = as_on_disk(&absolute, warnings);
    }
}
