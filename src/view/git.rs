//! The parts of a repository that the owner's own git would later run or obey.

use super::toolchains::first_lines;
use crate::plan::Placeholder;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(super) struct Repository {
    /// Git folders outside the workspace, which commits need.
    pub(super) outside: Vec<PathBuf>,
    pub(super) frozen: Vec<PathBuf>,
    /// Frozen too, and made for the run if they are missing.
    pub(super) placeholders: Vec<Placeholder>,
}

/// The values of `section.key` in a git config file, without following includes.
fn values(config: &Path, section: &str, key: &str) -> Vec<String> {
    let mut inside = false;
    let value = |line: String| {
        let mut line = line.as_str();
        if let Some((header, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            (inside, line) = (header.to_lowercase().starts_with(section), rest);
        }
        let (name, value) = line.split_once('=')?;
        let value = match value.trim().strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => value.split(['#', ';']).next(),
        };
        (inside && name.trim().eq_ignore_ascii_case(key))
            .then(|| value.unwrap_or_default().trim().to_owned())
    };
    first_lines(config).into_iter().filter_map(value).collect()
}

fn user_configs(home: &Path) -> [PathBuf; 2] {
    [
        std::env::var_os("XDG_CONFIG_HOME")
            .map_or_else(|| home.join(".config"), PathBuf::from)
            .join("git/config"),
        home.join(".gitconfig"),
    ]
}

/// A config for the private home: the user's name and address, and none of their credentials.
/// A new branch tracks nothing, since that would be written to the frozen config.
pub(super) fn private_config(home: &Path, ignore_file: &str) -> String {
    let setting = |key| {
        let value = user_configs(home)
            .iter()
            .flat_map(|config| values(config, "user", key))
            .last()?;
        Some(format!(
            "\t{key} = \"{}\"\n",
            value.replace(['\\', '"'], "")
        ))
    };
    format!(
        "[core]\n\texcludesFile = ~/{ignore_file}\n[branch]\n\tautoSetupMerge = false\n[user]\n{}",
        ["name", "email"]
            .into_iter()
            .filter_map(setting)
            .collect::<String>()
    )
}

/// The patterns that the user ignores in every repository.
pub(super) fn user_ignores(home: &Path) -> String {
    let configs = user_configs(home);
    let named = configs
        .iter()
        .flat_map(|config| values(config, "core", "excludesFile"))
        .last();
    let file = named.map_or_else(
        || configs[0].with_file_name("ignore"),
        |path| home.join(path.trim_start_matches("~/")),
    );
    first_lines(&file)
        .into_iter()
        .map(|line| line + "\n")
        .collect()
}

/// The path in a file such as `.git`, `gitdir` or `commondir`.
fn pointer(file: &Path) -> Option<PathBuf> {
    let line = first_lines(file).into_iter().next()?;
    file.parent()?
        .join(line.strip_prefix("gitdir: ").unwrap_or(&line))
        .canonicalize()
        .ok()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

impl Repository {
    pub(super) fn find(workspace: &Path, home: &Path) -> Self {
        let (mut repository, dot_git) = (Self::default(), workspace.join(".git"));
        let Some(own) = (if dot_git.is_dir() {
            Some(dot_git.clone())
        } else {
            pointer(&dot_git)
        }) else {
            return repository;
        };
        let mut common = own.clone();
        if !dot_git.is_dir() {
            repository.frozen.push(dot_git.clone());
            // An agent may have written the pointer in an earlier run, so its target must point back.
            let is_worktree = pointer(&own.join("gitdir")).is_some_and(|back| back == dot_git);
            let checkout = values(&own.join("config"), "core", "worktree")
                .pop()
                .and_then(|path| own.join(path).canonicalize().ok());
            if is_worktree {
                common = pointer(&own.join("commondir"))
                    .filter(|common| own.parent() == Some(&common.join("worktrees")))
                    .unwrap_or(common);
            }
            if !own.starts_with(workspace) {
                if !is_worktree && checkout.as_deref() != Some(workspace) {
                    return repository;
                }
                repository.outside.push(common.clone());
            }
        }
        repository.add(&common, Some(workspace), home, 0);
        for worktree in entries(&common.join("worktrees")) {
            match pointer(&worktree.join("gitdir")).filter(|dot_git| dot_git.starts_with(workspace))
            {
                Some(dot_git) => {
                    repository.frozen.extend([
                        dot_git,
                        worktree.join("commondir"),
                        worktree.join("gitdir"),
                    ]);
                    repository.add_worktree_config(&worktree, &common);
                    repository.add_submodules(&worktree, home, 0);
                }
                None => repository.frozen.push(worktree),
            }
        }
        for config in user_configs(home) {
            repository.add_config(&config, Some(workspace), home, 0);
        }
        repository
    }

    fn require(&mut self, path: PathBuf, text: Option<&str>) {
        self.placeholders.push(Placeholder {
            path,
            text: text.map(str::to_owned),
        });
    }

    /// Protects one git folder, and those of its submodules.
    fn add(&mut self, folder: &Path, checkout: Option<&Path>, home: &Path, depth: usize) {
        self.add_hooks(folder.join("hooks"));
        self.require(folder.join("config"), Some(""));
        // Git takes its config and hooks from wherever this file says. This one says "here",
        // in the spelling that libgit2 understands too.
        self.require(folder.join("commondir"), Some("./\n"));
        self.add_worktree_config(folder, folder);
        self.add_config(&folder.join("config"), checkout, home, 0);
        self.add_submodules(folder, home, depth);
    }

    fn add_submodules(&mut self, folder: &Path, home: &Path, depth: usize) {
        let mut rest = vec![(folder.join("modules"), depth)];
        while let Some((place, depth)) = rest.pop() {
            if place.join("HEAD").is_file() {
                let checkout = values(&place.join("config"), "core", "worktree")
                    .pop()
                    .map(|path| place.join(path));
                self.frozen.extend(
                    checkout
                        .iter()
                        .map(|checkout| checkout.join(".git"))
                        .filter(|pointer| pointer.is_file()),
                );
                self.add(&place, checkout.as_deref(), home, depth + 1);
            } else if depth < 16 {
                rest.extend(
                    entries(&place)
                        .filter(|entry| entry.is_dir() && !entry.is_symlink())
                        .map(|entry| (entry, depth + 1)),
                );
            }
        }
    }

    fn add_worktree_config(&mut self, folder: &Path, common: &Path) {
        if !values(&common.join("config"), "extensions", "worktreeConfig").is_empty() {
            self.require(folder.join("config.worktree"), Some(""));
        }
    }

    fn add_hooks(&mut self, folder: PathBuf) {
        self.frozen
            .extend(entries(&folder).filter(|hook| hook.is_symlink()));
        self.require(folder, None);
    }

    /// Protects the hooks and the further files that a config names.
    fn add_config(&mut self, config: &Path, checkout: Option<&Path>, home: &Path, depth: usize) {
        let resolve = |from: &Path, path: String| {
            path.strip_prefix("~/")
                .map_or_else(|| from.join(&path), |rest| home.join(rest))
        };
        for hooks in values(config, "core", "hooksPath")
            .into_iter()
            .filter(|path| !path.is_empty())
        {
            checkout.inspect(|checkout| self.add_hooks(resolve(checkout, hooks)));
        }
        for included in values(config, "include", "path")
            .into_iter()
            .filter(|_| depth < 4)
        {
            let included = resolve(config.parent().unwrap_or(config), included);
            self.add_config(&included, checkout, home, depth + 1);
            self.require(included, Some(""));
        }
    }
}
