//! Enters into the guard table all that is protected from the start.

use super::git::Repository;
use super::guards::{GuardTable, Protection};
use super::mounts::MountTable;
use super::options::{Isolation, Options};
use super::path::ResolvedPath;
use crate::error::{Context, Error, Result};
use crate::plan::{Guard, Mount, Placeholder};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const CARGO_CREDENTIALS: [&str; 2] = ["credentials", "credentials.toml"];

#[derive(Default)]
pub(super) struct Protections {
    pub(super) table: GuardTable,
    /// In the order in which they are to be applied.
    pub(super) guards: Vec<Guard>,
    pub(super) placeholders: Vec<Placeholder>,
}

impl Protections {
    /// What is read-only within something writable must stay where it is.
    pub(super) fn pin_read_only_paths(&mut self, mounts: &MountTable) -> Result<()> {
        for (path, &mount) in mounts.shown() {
            if mount == Mount::Read && mounts.is_replaceable(path) {
                self.protect(mounts, path, Protection::Freeze)
                    .context(format_args!("cannot make {} read-only", path.display()))?;
            }
        }
        Ok(())
    }

    /// Hides what the owner named, and our own files.
    pub(super) fn hide_named(&mut self, asked: &Options, mounts: &MountTable) -> Result<()> {
        // Sorted, so that a folder is hidden before what lies in it.
        let mut paths = BTreeSet::new();
        paths.extend(asked.hide.iter().map(|path| mounts.workspace().join(path)));
        paths.extend(asked.private.iter().cloned());

        for path in paths {
            refuse_wildcards(&path)?;
            self.hide(mounts, &path)?;
            self.watch(mounts, path, Protection::Hide);
        }
        Ok(())
    }

    /// An installation of Cargo in a system folder has its credentials in view.
    pub(super) fn hide_cargo_credentials(
        &mut self,
        asked: &Options,
        cargo_home: &Path,
        mounts: &MountTable,
    ) -> Result<()> {
        for name in CARGO_CREDENTIALS {
            let file = cargo_home.join(name);
            if file.exists() && !mounts.is_exposed(&file) && !asked.names_part_of(&file) {
                self.protect(mounts, &file, Protection::Hide)?;
            }
        }
        Ok(())
    }

    pub(super) fn hide_system_secrets(
        &mut self,
        secrets: &[PathBuf],
        landlock_abi: u32,
        mounts: &MountTable,
    ) -> Result<()> {
        for secret in secrets {
            self.hide(mounts, secret)?;

            // Landlock's grants leave these out too, and that holds when the host replaces one.
            if landlock_abi == 0 {
                self.watch(mounts, secret.clone(), Protection::Hide);
            }
        }
        Ok(())
    }

    /// Freezes what the owner's git would later run or obey. It needs full isolation.
    pub(super) fn freeze_repository(
        &mut self,
        repository: Repository,
        mounts: &MountTable,
    ) -> Result<()> {
        let mut to_freeze = Vec::new();
        let mut placeholder_guards = Vec::new();
        for wanted in repository.placeholders {
            let resolved = ResolvedPath::of(&wanted.path)?;
            let place = outermost_missing(&resolved.end);
            if !self.needs_placeholder(mounts, place) {
                continue;
            }

            // The table passes over what does not exist yet, so these guards are made here.
            if !place.exists() {
                placeholder_guards.push(Guard::Freeze(place.into()));
            }
            placeholder_guards.extend(self.table.pin_the_way(mounts, &resolved));

            // What stands in for a missing folder on the way is itself a folder.
            let text = wanted.text.filter(|_| place == resolved.end);
            self.placeholders.push(Placeholder {
                path: place.into(),
                text,
            });
            to_freeze.push(wanted.path);
        }

        to_freeze.extend(repository.frozen);
        for path in to_freeze {
            self.protect(mounts, &path, Protection::Freeze)
                .context(format_args!("cannot protect {}", path.display()))?;
            self.watch(mounts, path, Protection::Freeze);
        }

        self.guards.extend(placeholder_guards);
        Ok(())
    }

    fn needs_placeholder(&self, mounts: &MountTable, place: &Path) -> bool {
        mounts.is_writable(place) && place != mounts.workspace() && !self.table.hides(place)
    }

    fn hide(&mut self, mounts: &MountTable, path: &Path) -> Result<()> {
        self.protect(mounts, path, Protection::Hide)
            .context(format_args!("cannot hide {}", path.display()))
    }

    fn protect(&mut self, mounts: &MountTable, path: &Path, protection: Protection) -> Result<()> {
        let guards = self.table.at_start(mounts, path, protection)?;
        self.guards.extend(guards);
        Ok(())
    }

    /// Only full isolation has guards that could be renewed.
    fn watch(&mut self, mounts: &MountTable, path: PathBuf, protection: Protection) {
        if mounts.tier() == Isolation::Full {
            self.table.watch_from_start(path, protection);
        }
    }
}

/// A pattern would hide nothing, while its owner believed otherwise.
fn refuse_wildcards(path: &Path) -> Result<()> {
    let name = path.file_name().unwrap_or_default();
    if name.as_encoded_bytes().contains(&b'*') && !path.exists() {
        let cause = format!("cannot hide {}: there are no wildcards", path.display());
        return Err(Error::invalid(cause).help("name each file, or their folder"));
    }
    Ok(())
}

/// The first part of the path that does not exist, or the whole of it if all do.
fn outermost_missing(path: &Path) -> &Path {
    let missing = path.ancestors().take_while(|above| !above.exists());
    missing.last().unwrap_or(path)
}

#[cfg(test)]
mod tests;
