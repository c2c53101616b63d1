//! Guards a folder of hooks, and the files in the checkout that a hook manager runs from it.

use super::repository::{IfMissing, Survey};
use crate::error::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

/// Husky's hooks lie in a folder of this name, and run their namesakes in the folder above.
const HUSKY_FOLDER: &str = "_";
/// How far into a hook we look for a manager's sign.
const SIGN_WITHIN_BYTES: usize = 2048;

/// A hook manager that takes its commands from files at the top of the checkout.
struct Manager {
    /// What the hooks that it installs contain.
    sign: &'static str,
    files: &'static [&'static str],
}

const MANAGERS: [Manager; 2] = [
    Manager {
        sign: ".pre-commit-config.yaml",
        files: &[".pre-commit-config.yaml"],
    },
    Manager {
        sign: "lefthook",
        files: &[
            ".lefthook",
            ".lefthook-local",
            ".lefthook.yaml",
            ".lefthook.yml",
            "lefthook-local.yml",
            "lefthook.json",
            "lefthook.toml",
            "lefthook.yaml",
            "lefthook.yml",
        ],
    },
];

#[derive(Default)]
pub(super) struct Hooks {
    /// The managers' files, for each folder that has been read.
    managed: BTreeMap<PathBuf, BTreeSet<&'static str>>,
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
        if !self.managed.contains_key(&real_folder) {
            let files = read_hooks(&real_folder, survey)?;
            self.managed.insert(real_folder.clone(), files);
        }

        let Some(checkout) = checkout else {
            return Ok(());
        };
        for name in self.managed.get(&real_folder).into_iter().flatten() {
            // A stand-in for a missing one would be taken for the manager's config.
            let file = checkout.join(name);
            if survey.look_at(&file)?.is_some() {
                survey.guard(&file, IfMissing::Nothing)?;
            }
        }
        Ok(())
    }
}

/// Guards the hooks that are links, and returns the files of the managers that have hooks here.
fn read_hooks(folder: &Path, survey: &mut Survey) -> Result<BTreeSet<&'static str>> {
    let is_in_use = |entry: &DirEntry| !entry.file_name().as_encoded_bytes().ends_with(b".sample");
    let listing = survey.reader.list(folder, is_in_use)?;

    let mut files = BTreeSet::new();
    for hook in survey.accept_listing(folder, listing)? {
        // Freezing the folder does not freeze what its links lead to. Git passes over the
        // stand-in, which is not executable.
        if hook.is_symlink() {
            survey.guard(&hook, IfMissing::File(""))?;
        }

        let start = survey.reader.read_start(&hook, SIGN_WITHIN_BYTES)?;
        let start = start.unwrap_or_default();
        let text = String::from_utf8_lossy(&start);
        for manager in &MANAGERS {
            if text.contains(manager.sign) {
                files.extend(manager.files);
            }
        }
    }
    Ok(files)
}
