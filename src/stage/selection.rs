//! Which of a stage's changes the owner means.

use super::tree::shown;
use crate::error::{Error, Result};
use std::path::{Component, Path, PathBuf};

/// Which changes of a [`Stage`](crate::Stage) to list or apply. By default that is all of them,
/// but for those that the workspace's git ignores.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Selection {
    paths: Vec<PathBuf>,
    pub(super) ignored: bool,
    pub(super) force: bool,
}

impl Selection {
    /// Selects every change that is not ignored.
    pub fn new() -> Self {
        Self::default()
    }

    /// Selects only this path, what is below it, and the stage's folders above it. It starts at
    /// the workspace's top. Repeat it for more. A path without changes is an error.
    pub fn path(mut self, path: impl Into<PathBuf>) -> Self {
        self.paths.push(path.into());
        self
    }

    /// Takes in the untracked paths that the workspace's git ignores.
    pub fn ignored(mut self, ignored: bool) -> Self {
        self.ignored = ignored;
        self
    }

    /// Lets an apply overwrite conflicts. An undo brings back what it overwrote.
    pub fn force(mut self, force: bool) -> Self {
        self.force = force;
        self
    }

    /// The paths, spelt as those of changes are.
    pub(super) fn paths_in(&self, workspace: &Path) -> Result<Vec<PathBuf>> {
        let paths = self.paths.iter();
        paths.map(|path| from_the_top(path, workspace)).collect()
    }
}

fn from_the_top(path: &Path, workspace: &Path) -> Result<PathBuf> {
    // It may be a script's variable that was never set, and must not select everything.
    if path.as_os_str().is_empty() {
        return Err(Error::invalid("a path is empty").help("`.` is the whole workspace"));
    }

    let mut names = PathBuf::new();
    for part in path.strip_prefix(workspace).unwrap_or(path).components() {
        match part {
            Component::Normal(name) => names.push(name),
            Component::CurDir => {}
            _ => {
                let cause = format!("{} is not a path in the workspace", shown(path));
                let help = format!("give it from the top of {}, without `..`", shown(workspace));
                return Err(Error::invalid(cause).help(help));
            }
        }
    }
    Ok(names)
}
