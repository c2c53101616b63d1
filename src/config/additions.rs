//! What the command's repeatable options add to the config's lists.
//!
//! They do not go through the document, whose JSON cannot hold every file's name, and in which all
//! the paths of a key start at one folder.

use super::keys::Keys;
use super::lenient::{Item, Lenient};
use crate::error::{Error, Result};
use crate::sandbox::PublishedPort;
use crate::shell::expand_home;
use std::path::{self, Path, PathBuf};

/// Each list has its values as they were typed, and in that order.
#[derive(Clone, Default)]
pub(crate) struct Additions {
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
    pub(crate) hide: Vec<PathBuf>,
    pub(crate) mcp_config: Vec<PathBuf>,
    pub(crate) allow: Vec<String>,
    pub(crate) publish: Vec<String>,
    /// These two are no lists, but `network` may be a keyword, in which no key can be set.
    pub(crate) upstream: Option<String>,
    pub(crate) ask_network: bool,
}

impl Additions {
    /// Puts each value after the file's own. The paths of `keys` are not resolved yet.
    pub(super) fn add_to(&self, keys: &mut Keys) -> Result<()> {
        for path in &self.read {
            keys.read.push(from_current_folder(path)?);
        }
        for path in &self.write {
            keys.write.push(from_current_folder(path)?);
        }
        for path in &self.mcp_config {
            keys.mcp_config.push(from_current_folder(path)?);
        }

        // Like the file's own, these start at the workspace.
        keys.hide.extend_from_slice(&self.hide);

        for typed in &self.allow {
            let list = keys.network.allow.get_or_insert_default();
            list.push(item("--allow", typed)?);
        }
        self.replace_published(&mut keys.network.publish)?;
        if let Some(typed) = &self.upstream {
            keys.network.upstream = Some(item("--upstream", typed)?);
        }
        keys.network.ask |= self.ask_network;
        Ok(())
    }

    /// An option takes the place of the file's entries for the same port inside. So a second run
    /// with one config can choose another port of the host's.
    fn replace_published(&self, ports: &mut Vec<Item<PublishedPort>>) -> Result<()> {
        let mut given: Vec<Item<PublishedPort>> = Vec::new();
        for typed in &self.publish {
            given.push(item("--publish", typed)?);
        }

        ports.retain(|Item(old)| given.iter().all(|Item(new)| new.inside != old.inside));
        ports.extend(given);
        Ok(())
    }
}

/// Reads an option's value as the file's would be read.
fn item<T: Lenient>(option: &str, typed: &str) -> Result<Item<T>> {
    match T::from_typed(&typed.into()) {
        Ok(value) => Ok(Item(value)),
        Err(cause) => Err(Error::invalid(format!("{option}: {cause}"))),
    }
}

/// A shell leaves the `~` of `--read=~/notes`. It is the home, unless a file has that very name.
fn from_current_folder(typed: &Path) -> Result<PathBuf> {
    if typed.symlink_metadata().is_ok() {
        return Ok(path::absolute(typed)?);
    }
    Ok(path::absolute(expand_home(typed))?)
}
