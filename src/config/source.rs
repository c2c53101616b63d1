//! Where each value of a config comes from.

use crate::error::Result;
use crate::shell::expand_home;
use std::path::{Path, PathBuf};

/// Where a value was written. The default stands for [`Config::set`](super::Config::set).
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Source {
    /// Absolute, unless it came through a pipe.
    pub(crate) file: Option<PathBuf>,
    /// The name of the entry of `projects`, if it was in one.
    pub(crate) project: Option<String>,
    /// Where its relative paths start. An empty path is the current folder.
    pub(super) folder: PathBuf,
    pub(super) is_default_file: bool,
}

impl Source {
    /// One that comes through a pipe has no folder.
    pub(super) fn of_file(file: &Path) -> Result<Self> {
        let mut source = Self {
            file: Some(file.into()),
            ..Self::default()
        };
        if file.is_file() {
            let file = std::path::absolute(file)?;
            source.folder = file.parent().unwrap_or(&file).into();
            source.file = Some(file);
        }
        Ok(source)
    }

    /// The folder that its entry of `projects` names, if it was in one.
    pub(super) fn project_folder(&self) -> Option<PathBuf> {
        let name = Path::new(self.project.as_ref()?);
        Some(self.folder.join(expand_home(name)))
    }

    /// The file, unless it came through a pipe, which leaves nothing to hide.
    pub(super) fn regular_file(&self) -> Option<&Path> {
        let has_folder = self.folder.is_absolute();
        self.file.as_deref().filter(|_| has_folder)
    }
}
