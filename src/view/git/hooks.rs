//! Guards a folder of hooks, and the files in the checkout that a hook manager runs from it.

use super::repository::{IfMissing, Survey};
use crate::error::Result;
use std::collections::BTreeSet;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

/// Husky's hooks lie in a folder of this name, and run their namesakes in the folder above.
const HUSKY_FOLDER: &str = "_";
/// How far into a hook we look for a manager's sign.
const SIGN_WITHIN_BYTES: usize = 2048;

const PRE_COMMIT_CONFIG: &str = ".pre-commit-config.yaml";
const LEFTHOOK_PREFIXES: [&str; 3] = ["", ".", ".config/"];
const LEFTHOOK_NAMES: [&str; 2] = ["lefthook", "lefthook-local"];
const LEFTHOOK_ENDINGS: [&str; 5] = ["yml", "yaml", "toml", "json", "jsonc"];

/// A hook manager that takes its commands from files in the checkout.
#[derive(Clone, Copy)]
enum Manager {
    PreCommit,
    Lefthook,
}

impl Manager {
    const ALL: [Self; 2] = [Self::PreCommit, Self::Lefthook];

    /// What the hooks that it installs contain.
    fn sign(self) -> &'static str {
        match self {
            Self::PreCommit => PRE_COMMIT_CONFIG,
            Self::Lefthook => "lefthook",
        }
    }

    /// Each costs the start a system call, but only where the manager is installed.
    fn files(self) -> Vec<String> {
        match self {
            Self::PreCommit => vec![PRE_COMMIT_CONFIG.into()],
            Self::Lefthook => lefthook_files(),
        }
    }
}

fn lefthook_files() -> Vec<String> {
    let mut files = Vec::new();
    for prefix in LEFTHOOK_PREFIXES {
        for name in LEFTHOOK_NAMES {
            files.extend(LEFTHOOK_ENDINGS.map(|ending| format!("{prefix}{name}.{ending}")));

            // Its folders of scripts.
            if !prefix.is_empty() {
                files.push(format!("{prefix}{name}"));
            }
        }
    }
    files
}

#[derive(Default)]
pub(super) struct Hooks {
    /// The folders that have been read, free of links.
    read: BTreeSet<PathBuf>,
    /// For each of [`Manager::ALL`], those in which it has hooks.
    managed: [BTreeSet<PathBuf>; Manager::ALL.len()],
}

impl Hooks {
    pub(super) fn guard(
        &mut self,
        folder: &Path,
        checkout: Option<&Path>,
        survey: &mut Survey,
    ) -> Result<()> {
        if folder.ends_with(HUSKY_FOLDER)
            && let Some(above) = folder.parent()
        {
            self.guard_folder(above, checkout, survey)?;
            // Whatever is missing in there cannot be made.
            if !folder.exists() {
                return Ok(());
            }
        }
        self.guard_folder(folder, checkout, survey)
    }

    fn guard_folder(
        &mut self,
        folder: &Path,
        checkout: Option<&Path>,
        survey: &mut Survey,
    ) -> Result<()> {
        survey.guard(folder, IfMissing::Folder)?;

        let real_folder = survey.reader.resolve(folder)?.end;
        if self.read.insert(real_folder.clone()) {
            self.read_hooks(&real_folder, survey)?;
        }

        let Some(checkout) = checkout else {
            return Ok(());
        };
        for (manager, folders) in Manager::ALL.iter().zip(&self.managed) {
            if folders.contains(&real_folder) {
                guard_files_of(*manager, checkout, survey)?;
            }
        }
        Ok(())
    }

    /// Guards the hooks that are links, and notes the managers that have hooks here.
    fn read_hooks(&mut self, folder: &Path, survey: &mut Survey) -> Result<()> {
        let listing = survey.reader.list(folder, is_in_use)?;

        for hook in survey.accept_listing(folder, listing)? {
            // Freezing the folder does not freeze what its links lead to. Git passes over the
            // placeholder, which is not executable.
            if hook.is_symlink() {
                survey.guard(&hook, IfMissing::File(""))?;
            }

            let start = survey.reader.read_start(&hook, SIGN_WITHIN_BYTES)?;
            let start = start.unwrap_or_default();
            let text = String::from_utf8_lossy(&start);
            for (manager, folders) in Manager::ALL.iter().zip(&mut self.managed) {
                if text.contains(manager.sign()) {
                    folders.insert(folder.into());
                }
            }
        }
        Ok(())
    }
}

fn is_in_use(hook: &DirEntry) -> bool {
    !hook.file_name().as_encoded_bytes().ends_with(b".sample")
}

fn guard_files_of(manager: Manager, checkout: &Path, survey: &mut Survey) -> Result<()> {
    for name in manager.files() {
        // A placeholder for a missing one would be taken for the manager's config.
        let file = checkout.join(name);
        if survey.look_at(&file)?.is_some() {
            survey.guard(&file, IfMissing::Nothing)?;
        } else {
            survey.found.absent.insert(file);
        }
    }
    Ok(())
}
