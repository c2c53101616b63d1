//! Finds the parts of a repository that the owner's own git would later run or obey.
//!
//! It only lists paths. `protections.rs` enters them into the guard table.

use super::disk;
use super::git_config::{user_configs, values};
use super::machine::Machine;
use super::mounts::MountTable;
use crate::error::Result;
use crate::plan::Placeholder;
use std::path::{Path, PathBuf};

/// How many folders deep we look for submodules, whose names may hold slashes.
const MAX_SUBMODULE_DEPTH: usize = 16;
/// How many includes deep we follow a config, which may include itself.
const MAX_INCLUDE_DEPTH: usize = 4;
/// Git takes its config and hooks from wherever `commondir` says. This says "here", in the spelling
/// that libgit2 understands too.
const COMMONDIR_HERE: &str = "./\n";

#[derive(Default)]
pub(super) struct Repository {
    /// The git folder, if it lies outside the workspace. Commits need it.
    pub(super) outside: Option<PathBuf>,
    pub(super) frozen: Vec<PathBuf>,
    /// Frozen too, and made for the run if they are missing.
    pub(super) placeholders: Vec<Placeholder>,
    pub(super) warnings: Vec<String>,
}

/// The search has two steps, since the first adds to the mounts that the second depends on.
pub(super) struct Discovery(Repository);

impl Discovery {
    pub(super) fn start(workspace: &Path, machine: &Machine) -> Self {
        Self(Repository::find(workspace, machine))
    }

    pub(super) fn outside_folder(&self) -> Option<&Path> {
        self.0.outside.as_deref()
    }

    pub(super) fn finish(self, _mounts: &MountTable) -> Result<Repository> {
        Ok(self.0)
    }
}

impl Repository {
    /// The repository whose top is the workspace. It lists nothing if there is none.
    pub(super) fn find(workspace: &Path, machine: &Machine) -> Self {
        let mut search = Search {
            workspace,
            home: &machine.home,
            found: Self::default(),
        };
        let Some(common) = search.find_common_folder() else {
            return search.found;
        };

        search.add_git_folder(&common, Some(workspace), 0);
        for worktree in disk::entries(&common.join("worktrees")) {
            search.add_worktree(&worktree.path(), &common);
        }
        for config in user_configs(machine) {
            search.add_named_in_config(&config, Some(workspace), 0);
        }
        search.found
    }
}

struct Search<'a> {
    workspace: &'a Path,
    home: &'a Path,
    found: Repository,
}

impl Search<'_> {
    /// The git folder that holds the config and the hooks. In a worktree or a submodule, `.git` is
    /// a file that points the way to it.
    fn find_common_folder(&mut self) -> Option<PathBuf> {
        let dot_git = self.workspace.join(".git");
        if dot_git.is_dir() {
            return Some(dot_git);
        }

        let target = read_pointer(&dot_git)?;
        self.found.frozen.push(dot_git.clone());

        let is_worktree = read_pointer(&target.join("gitdir")) == Some(dot_git);
        let common = match main_folder_of_worktree(&target) {
            Some(main_folder) if is_worktree => main_folder,
            _ => target.clone(),
        };
        if target.starts_with(self.workspace) {
            return Some(common);
        }

        // An agent may have written the pointer in an earlier run, so its target must point back.
        if !is_worktree && !self.is_checkout_of(&target) {
            return None;
        }
        self.found.outside = Some(common.clone());
        Some(common)
    }

    fn is_checkout_of(&self, git_folder: &Path) -> bool {
        let Some(checkout) = named_checkout(git_folder) else {
            return false;
        };
        checkout
            .canonicalize()
            .is_ok_and(|checkout| checkout == self.workspace)
    }

    /// Adds one git folder, and those of its submodules. `checkout` is where its files are.
    fn add_git_folder(&mut self, folder: &Path, checkout: Option<&Path>, depth: usize) {
        self.add_hooks(folder.join("hooks"));
        self.require_file(folder.join("config"), "");
        self.require_file(folder.join("commondir"), COMMONDIR_HERE);
        self.add_worktree_config(folder, folder);

        self.add_named_in_config(&folder.join("config"), checkout, 0);
        self.add_submodules(folder, depth);
    }

    /// Adds one of the folders in `worktrees`.
    fn add_worktree(&mut self, folder: &Path, common: &Path) {
        let dot_git = read_pointer(&folder.join("gitdir"));
        let Some(dot_git) = dot_git.filter(|dot_git| dot_git.starts_with(self.workspace)) else {
            // Commands do not work in this one, so they need to change nothing of it.
            self.found.frozen.push(folder.into());
            return;
        };

        self.found.frozen.push(dot_git);
        self.found.frozen.push(folder.join("commondir"));
        self.found.frozen.push(folder.join("gitdir"));
        self.add_worktree_config(folder, common);
        self.add_submodules(folder, 0);
    }

    fn add_submodules(&mut self, git_folder: &Path, depth: usize) {
        let mut rest = vec![(git_folder.join("modules"), depth)];
        while let Some((folder, depth)) = rest.pop() {
            if folder.join("HEAD").is_file() {
                self.add_submodule(&folder, depth + 1);
                continue;
            }
            if depth >= MAX_SUBMODULE_DEPTH {
                continue;
            }

            for entry in disk::entries(&folder) {
                let path = entry.path();
                if path.is_dir() && !path.is_symlink() {
                    rest.push((path, depth + 1));
                }
            }
        }
    }

    fn add_submodule(&mut self, git_folder: &Path, depth: usize) {
        let checkout = named_checkout(git_folder);
        if let Some(checkout) = &checkout {
            let pointer = checkout.join(".git");
            if pointer.is_file() {
                self.found.frozen.push(pointer);
            }
        }
        self.add_git_folder(git_folder, checkout.as_deref(), depth);
    }

    /// Git reads `config.worktree` only where the common config has this setting.
    fn add_worktree_config(&mut self, folder: &Path, common: &Path) {
        let settings = values(&common.join("config"), "extensions", "worktreeConfig");
        if !settings.is_empty() {
            self.require_file(folder.join("config.worktree"), "");
        }
    }

    fn add_hooks(&mut self, folder: PathBuf) {
        // Freezing the folder does not freeze what its links lead to.
        for hook in disk::entries(&folder) {
            if hook.path().is_symlink() {
                self.found.frozen.push(hook.path());
            }
        }

        self.found.placeholders.push(Placeholder {
            path: folder,
            text: None,
        });
    }

    /// Adds the hooks and the further configs that a config names.
    fn add_named_in_config(&mut self, config: &Path, checkout: Option<&Path>, depth: usize) {
        if let Some(checkout) = checkout {
            for hooks in values(config, "core", "hooksPath") {
                if !hooks.is_empty() {
                    self.add_hooks(self.expand(&hooks, checkout));
                }
            }
        }

        if depth >= MAX_INCLUDE_DEPTH {
            return;
        }
        let config_folder = config.parent().unwrap_or(config);
        for included in values(config, "include", "path") {
            let included = self.expand(&included, config_folder);
            self.add_named_in_config(&included, checkout, depth + 1);
            self.require_file(included, "");
        }
    }

    /// A path from a config, which starts at the home if it begins with `~/`, or else at `base`.
    fn expand(&self, path: &str, base: &Path) -> PathBuf {
        match path.strip_prefix("~/") {
            Some(in_home) => self.home.join(in_home),
            None => base.join(path),
        }
    }

    fn require_file(&mut self, path: PathBuf, text_if_missing: &str) {
        self.found.placeholders.push(Placeholder {
            path,
            text: Some(text_if_missing.into()),
        });
    }
}

/// Where a file such as `.git`, `gitdir` or `commondir` points, if something is there.
fn read_pointer(file: &Path) -> Option<PathBuf> {
    let lines = disk::first_lines(file);
    let line = lines.first()?;
    let target = line.strip_prefix("gitdir: ").unwrap_or(line);

    file.parent()?.join(target).canonicalize().ok()
}

/// The git folder that a worktree's `commondir` names. It is believed only if the worktree's own
/// folder lies in its `worktrees`.
fn main_folder_of_worktree(folder: &Path) -> Option<PathBuf> {
    let main_folder = read_pointer(&folder.join("commondir"))?;
    if folder.parent()? != main_folder.join("worktrees") {
        return None;
    }
    Some(main_folder)
}

/// Where a git folder's config says that its files are, as a submodule's does.
fn named_checkout(git_folder: &Path) -> Option<PathBuf> {
    let checkout = values(&git_folder.join("config"), "core", "worktree").pop()?;
    Some(git_folder.join(checkout))
}

#[cfg(test)]
mod tests;
