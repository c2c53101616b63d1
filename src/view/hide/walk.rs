//! Searches the folders that commands can see for what the patterns match. It follows no link.
//!
//! An earlier run's commands may have shaped the tree to keep a file from being found. So a folder
//! that cannot be searched refuses the start.

use super::matcher::{Matcher, Progress, Verdict};
use crate::error::{Error, Result};
use crate::view::disk::{is_absence, is_closed_for_good};
use crate::view::mounts::MountTable;
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

/// Each one is a mount, which is checked before every call.
const MAX_MATCHES: usize = 4096;
const MAX_NAMES: usize = 5_000_000;
/// Counted from `/`.
const MAX_DEPTH: usize = 256;

#[derive(Default)]
pub(super) struct Matches {
    pub(super) files_and_folders: Vec<PathBuf>,
    pub(super) links: Vec<PathBuf>,
}

pub(super) struct Walk<'a> {
    matcher: &'a mut Matcher,
    /// What is hidden whole anyway, such as our state folder.
    hidden: &'a BTreeSet<PathBuf>,
    mounts: &'a MountTable,
    /// The user whom commands run as.
    uid: u32,
    /// A stage's own files, while they are searched in the workspace's place.
    staged: Option<&'a Path>,
    pub(super) names_left: usize,
    matches: Matches,
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        matcher: &'a mut Matcher,
        hidden: &'a BTreeSet<PathBuf>,
        mounts: &'a MountTable,
        uid: u32,
    ) -> Self {
        Self {
            matcher,
            hidden,
            mounts,
            uid,
            staged: None,
            names_left: MAX_NAMES,
            matches: Matches::default(),
        }
    }

    pub(super) fn run(mut self) -> Result<Matches> {
        let progress = self.matcher.start();
        self.search(Path::new("/"), &progress, 0)?;

        if let Some(files) = self.mounts.staged_files() {
            self.staged = Some(files);
            self.search(Path::new("/"), &progress, 0)?;
        }
        Ok(self.matches)
    }

    /// Where we find what commands see at this path.
    fn on_disk(&self, path: &Path) -> PathBuf {
        match (self.staged, path.strip_prefix(self.mounts.workspace())) {
            (Some(files), Ok(within)) => files.join(within),
            _ => path.into(),
        }
    }

    /// In a stage: what the first search has covered, and the marks of what was deleted.
    fn is_of_no_concern(&self, path: &Path, kind: FileType) -> bool {
        if self.staged.is_none() {
            return false;
        }

        let workspace = self.mounts.workspace();
        let is_elsewhere = !path.starts_with(workspace) && !workspace.starts_with(path);
        let mut matched = self.matches.files_and_folders.iter();
        is_elsewhere || kind.is_char_device() || (!kind.is_dir() && matched.any(|it| it == path))
    }

    fn search(&mut self, folder: &Path, progress: &Progress, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            let cause = format!("it lies more than {MAX_DEPTH} folders deep");
            return Err(self.unsearchable(folder, cause));
        }

        let on_disk = self.on_disk(folder);
        let names = match self.names_in(folder, &on_disk, progress) {
            Ok(names) => names,
            Err(error) if self.can_be_passed_over(&on_disk, &error) => return Ok(()),
            Err(error) => return Err(self.unsearchable(folder, error)),
        };

        for (name, kind) in names {
            let verdict = self.matcher.judge(progress, &name, kind.is_dir());
            if matches!(verdict, Verdict::Leave) {
                continue;
            }

            let path = folder.join(name);
            match verdict {
                _ if !self.mounts.is_partly_shown(&path) => {}
                _ if self.is_of_no_concern(&path, kind) => {}
                Verdict::Enter(_) if self.hidden.contains(&path) => {}
                Verdict::Enter(inside) => self.search(&path, &inside, depth + 1)?,
                _ => self.add_match(path, kind)?,
            }
        }
        Ok(())
    }

    /// A folder is listed only if commands can see it, and a wildcard needs that.
    fn names_in(
        &mut self,
        folder: &Path,
        on_disk: &Path,
        progress: &Progress,
    ) -> io::Result<Vec<(OsString, FileType)>> {
        let wanted = match self.matcher.wanted_names(progress) {
            Some(wanted) => wanted,
            None if self.mounts.is_shown(folder) => return self.list(on_disk),
            None => names_on_the_way_to_mounts(folder, self.mounts),
        };

        let mut names = Vec::new();
        // No listing has `..`, and it would lead out of the folder.
        for name in wanted.into_iter().filter(|&name| name != "..") {
            match on_disk.join(name).symlink_metadata() {
                Ok(found) => names.push((name.into(), found.file_type())),
                Err(error) if is_absence(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(names)
    }

    fn list(&mut self, folder: &Path) -> io::Result<Vec<(OsString, FileType)>> {
        let too_many = || io::Error::other(format!("the search has met over {MAX_NAMES} names"));

        let mut names = Vec::new();
        for entry in fs::read_dir(folder)? {
            self.names_left = self.names_left.checked_sub(1).ok_or_else(too_many)?;

            let entry = entry?;
            match entry.file_type() {
                Ok(kind) => names.push((entry.file_name(), kind)),
                Err(error) if is_absence(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(names)
    }

    fn add_match(&mut self, path: PathBuf, kind: FileType) -> Result<()> {
        let matches = &mut self.matches;
        if matches.files_and_folders.len() + matches.links.len() == MAX_MATCHES {
            let cause =
                format!("the patterns of \"hide\" match more than 4,096 paths, such as {path:?}");
            return Err(Error::invalid(cause)
                .help("hide their folder instead, or take a folder's back with \"!folder/**\""));
        }

        if kind.is_symlink() {
            matches.links.push(path);
        } else {
            matches.files_and_folders.push(path);
        }
        Ok(())
    }

    /// Whether the folder has gone, or is closed to commands too.
    fn can_be_passed_over(&self, folder: &Path, error: &io::Error) -> bool {
        match error.kind() {
            ErrorKind::PermissionDenied => is_closed_for_good(folder, self.uid),
            _ => is_absence(error),
        }
    }

    fn unsearchable(&self, folder: &Path, cause: impl std::fmt::Display) -> Error {
        // Quoted and escaped, since a command may have chosen the names.
        let name = folder.strip_prefix(self.mounts.workspace());
        let exception = format!("!{}", name.unwrap_or(folder).join("**").display());

        let cause = format!("cannot search {folder:?} for the patterns of \"hide\": {cause}");
        Error::invalid(cause).help(format!(
            "mend or remove the folder, or leave it out by adding {exception:?} to \"hide\""
        ))
    }
}

fn names_on_the_way_to_mounts<'a>(folder: &Path, mounts: &'a MountTable) -> Vec<&'a OsStr> {
    let mut names = Vec::new();
    for shown in mounts.shown().keys() {
        if let Ok(way) = shown.strip_prefix(folder) {
            names.extend(way.iter().next());
        }
    }

    // The table is sorted, so equal names are neighbours.
    names.dedup();
    names
}
