//! Decides whether the workspace's git folder, if it lies elsewhere, may be shown.
//!
//! A command may have written `.git` in an earlier run, so what it points to must point back.

use super::reader::{Pointer, Reader, as_path};
use crate::view::path::ResolvedPath;
use std::path::{Path, PathBuf};

/// The git folder that commits in the workspace need, if that lies outside it.
pub(super) fn outside_folder(workspace: &Path, reader: &mut Reader) -> Option<PathBuf> {
    let dot_git = workspace.join(".git");
    let folder = git_folder_of(&dot_git, reader)?.end;
    if folder.starts_with(workspace) {
        return None;
    }

    if let Some(back) = read_target(&folder.join("gitdir"), reader)
        && follow_back(&back, workspace, reader) == Some(dot_git)
    {
        return Some(main_folder_of_worktree(&folder, reader).unwrap_or(folder));
    }

    // A submodule's config says where its files are, and so may that of a folder behind a link.
    let config = reader.config(&folder.join("config")).ok()?;
    let checkout = folder.join(as_path(config.value("core.worktree")?));
    if follow_back(&checkout, workspace, reader)? != workspace {
        return None;
    }
    Some(folder)
}

/// Where a `.git` leads. It is a folder, a link to one, or a file that names one.
pub(super) fn git_folder_of(dot_git: &Path, reader: &mut Reader) -> Option<ResolvedPath> {
    if dot_git.is_dir() {
        return reader.resolve(dot_git).ok();
    }
    let target = read_target(dot_git, reader)?;
    reader.resolve(&target).ok()
}

pub(super) fn looks_like_gits(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}

fn read_target(file: &Path, reader: &mut Reader) -> Option<PathBuf> {
    let Ok(Pointer::To(target)) = reader.pointer(file) else {
        return None;
    };
    Some(file.parent()?.join(target))
}

/// Where a path leads, unless it takes a link in the workspace. With one, a command could make
/// another checkout's path lead to the top.
fn follow_back(path: &Path, workspace: &Path, reader: &mut Reader) -> Option<PathBuf> {
    let resolved = reader.resolve(path).ok()?;
    let mut links = resolved.links.iter();
    if links.any(|link| link.path.starts_with(workspace)) {
        return None;
    }
    Some(resolved.end)
}

/// The git folder that a worktree's `commondir` names. It is believed only if the worktree's own
/// folder lies in its `worktrees`.
pub(super) fn main_folder_of_worktree(folder: &Path, reader: &mut Reader) -> Option<PathBuf> {
    let target = read_target(&folder.join("commondir"), reader)?;
    let main_folder = reader.resolve(&target).ok()?.end;
    if folder.parent()? != main_folder.join("worktrees") {
        return None;
    }
    Some(main_folder)
}
