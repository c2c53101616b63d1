//! Enters into the guard table all that is protected from the start.

use super::default_config;
use super::git::Repository;
use super::guards::GuardTable;
use super::hide::{ToHide, examine_links};
use super::machine::Machine;
use super::mounts::MountTable;
use super::options::{Isolation, Options};
use super::path::ResolvedPath;
use super::protected::Protection;
use super::sight::{Sight, lies_below};
use super::stage;
use super::stores;
use crate::error::{Context, Result};
use crate::plan::{Guard, GuardRequest, Mount, Placeholder, PlannedStage};
use crate::sys::fd;
use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) struct Protections {
    pub(super) table: GuardTable,
    /// The guards that need no row, because nothing that the owner does can undo them.
    pub(super) guards: Vec<Guard>,
    pub(super) warnings: Vec<String>,
    host_root: File,
}

impl Protections {
    pub(super) fn new() -> Result<Self> {
        Ok(Self {
            table: GuardTable::default(),
            guards: Vec::new(),
            warnings: Vec::new(),
            host_root: fd::locate(Path::new("/"))?,
        })
    }

    /// What is read-only within something writable must stay so, and stay where it is.
    pub(super) fn freeze_read_only_paths(&mut self, mounts: &MountTable) -> Result<()> {
        for (path, &mount) in mounts.shown() {
            if mount == Mount::Read && mounts.is_replaceable(path) {
                self.protect(mounts, path, Protection::Freeze)
                    .context(format_args!("cannot make {} read-only", path.display()))?;
            }
        }
        Ok(())
    }

    /// One workspace's commands have no business in another's kept home, nor in any stage, run or
    /// agent's state.
    pub(super) fn hide_stores(
        &mut self,
        asked: &Options,
        machine: &Machine,
        mounts: &mut MountTable,
        stage: Option<&PlannedStage>,
    ) -> Result<()> {
        for state in stores::state_folders(machine) {
            for path in stores::keep_out_of_view(&state, asked, mounts, &mut self.warnings) {
                let step = format!("cannot hide {}", path.display());
                let folder = Placeholder { path, text: None };
                self.reserve_unless_staged(folder, Protection::Hide, mounts, stage)
                    .context(step)?;
            }
        }

        // The library's stages may lie anywhere.
        match &asked.stage {
            Some(folder) => self.hide(mounts, folder),
            None => Ok(()),
        }
    }

    /// Hides what the owner named, what the patterns match, and our own files.
    pub(super) fn hide_named(
        &mut self,
        asked: &Options,
        machine: &Machine,
        mounts: &MountTable,
    ) -> Result<()> {
        // A trial is the place to learn of a typing mistake.
        let may_be_idle = if asked.is_trial {
            &[][..]
        } else {
            &asked.hide_if_present
        };
        let to_hide = ToHide::of(
            &asked.hide,
            may_be_idle,
            &asked.hide_also_from,
            self.table.hidden(),
            mounts,
            machine.uid,
        )?;
        self.warnings.extend(to_hide.warnings);

        // The other tiers refuse every link that commands can replace.
        if mounts.tier() == Isolation::Full {
            for path in &to_hide.named {
                examine_links(path, mounts, &mut self.warnings)
                    .context(format_args!("cannot hide {}", path.display()))?;
            }
        }

        let mut named = BTreeSet::new();
        named.extend(to_hide.named);
        named.extend(asked.private.iter().cloned());

        // Sorted, so that a folder is hidden before what lies in it.
        let mut paths = to_hide.matched;
        paths.extend(named.iter().cloned());

        for path in &paths {
            if named.contains(path) {
                self.hide(mounts, path)?;
            } else {
                // Quoted and escaped, since a command may have chosen the name.
                self.protect(mounts, path, Protection::Hide)
                    .context(format_args!(
                        "cannot hide {path:?}, which a pattern matches"
                    ))?;
            }
        }
        Ok(())
    }

    /// A command could read keys in a config, or loosen a later run by changing it.
    pub(super) fn protect_configs(
        &mut self,
        asked: &Options,
        machine: &Machine,
        mounts: &MountTable,
        stage: Option<&PlannedStage>,
    ) -> Result<()> {
        let defaults = default_config::default_configs(machine);
        for file in &defaults {
            if default_config::is_within_reach(file, mounts) {
                self.protect_default_config(file, asked, mounts, stage)
                    .context(format_args!("cannot protect {}", file.display()))?;
            }
        }

        for file in asked.configs.iter().filter(|file| !defaults.contains(file)) {
            self.protect(mounts, file, protection_of_config(file, asked))
                .context(format_args!("cannot hide {}", file.display()))?;
        }
        Ok(())
    }

    fn protect_default_config(
        &mut self,
        file: &Path,
        asked: &Options,
        mounts: &MountTable,
        stage: Option<&PlannedStage>,
    ) -> Result<()> {
        let protection = protection_of_config(file, asked);

        // The owner has not asked for this, so a tier that cannot do it only warns.
        if mounts.tier() != Isolation::Full {
            let is_below_writable = file.ancestors().any(|above| mounts.is_writable(above));
            if mounts.is_exposed(file) || is_below_writable {
                self.warnings.push(default_config::unguarded_warning(file));
            } else if file.exists() {
                self.protect(mounts, file, protection)?;
            }
            return Ok(());
        }

        let mut is_folder_frozen = false;
        if let Some(folder) = default_config::folder_to_reserve(file, asked) {
            self.reserve_unless_staged(folder, Protection::Freeze, mounts, stage)?;
            is_folder_frozen = true;
        }

        // Without a placeholder in the file's own place, `init` works during a run.
        if is_folder_frozen && !file.is_symlink() {
            return self.protect(mounts, file, protection);
        }
        self.reserve_unless_staged(
            default_config::placeholder_for(file),
            protection,
            mounts,
            stage,
        )
    }

    /// What commands make in a stage needs no placeholder: it is withheld from every apply.
    fn reserve_unless_staged(
        &mut self,
        mut wanted: Placeholder,
        protection: Protection,
        mounts: &MountTable,
        stage: Option<&PlannedStage>,
    ) -> Result<()> {
        if let Some(stage) = stage {
            match stage::to_guard(stage, wanted.path.clone(), mounts)? {
                Some(path) => wanted.path = path,
                None => return self.protect(mounts, &wanted.path, protection),
            }
        }

        let root = &self.host_root;
        self.table
            .reserve(Sight { mounts, root }, wanted, protection, Arc::default())
    }

    /// An installation in a system folder has its credentials in view, and so are those that the
    /// owner writes during the run, as with `cargo login`.
    pub(super) fn hide_toolchains_secrets(
        &mut self,
        asked: &Options,
        secrets: &[PathBuf],
        mounts: &MountTable,
    ) -> Result<()> {
        for secret in secrets {
            if mounts.is_exposed(secret) || asked.names_part_of(secret) {
                continue;
            }
            if mounts.is_shown(&ResolvedPath::of(secret)?.end) {
                self.hide(mounts, secret)?;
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
        // Landlock's grants leave these out too, and that holds when the host replaces one.
        let needs_no_rows = mounts.tier() == Isolation::Full && landlock_abi != 0;

        for secret in secrets {
            if !needs_no_rows {
                self.hide(mounts, secret)?;
                continue;
            }

            let target = ResolvedPath::of(secret)?.end;
            if mounts.is_partly_shown(&target) && !lies_below(&target, self.table.hidden()) {
                self.guards.push(Guard::Mask(target.clone()));
                self.table.hide_for_good(target);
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
        let sight = Sight {
            mounts,
            root: &self.host_root,
        };

        let folders = Arc::new(repository.folders);
        for wanted in repository.placeholders {
            let step = format!("cannot protect {}", wanted.path.display());
            let target = ResolvedPath::of(&wanted.path).context(&step)?.end;
            if target != mounts.workspace() {
                self.table
                    .reserve(sight, wanted, Protection::Freeze, Arc::clone(&folders))
                    .context(&step)?;
            }
        }

        for path in repository.frozen {
            self.protect(mounts, &path, Protection::Freeze)
                .context(format_args!("cannot protect {}", path.display()))?;
        }
        Ok(())
    }

    /// The rows that the sandbox starts with.
    pub(super) fn first_request(&mut self, mounts: &MountTable) -> Result<GuardRequest> {
        let root = &self.host_root;
        self.table.first_request(Sight { mounts, root })
    }

    fn hide(&mut self, mounts: &MountTable, path: &Path) -> Result<()> {
        self.protect(mounts, path, Protection::Hide)
            .context(format_args!("cannot hide {}", path.display()))
    }

    fn protect(&mut self, mounts: &MountTable, path: &Path, protection: Protection) -> Result<()> {
        let root = &self.host_root;
        self.table
            .at_start(Sight { mounts, root }, path, protection)
    }
}

fn protection_of_config(file: &Path, asked: &Options) -> Protection {
    if asked.is_open_config(file) {
        Protection::Freeze
    } else {
        Protection::Hide
    }
}

#[cfg(test)]
mod tests;
