//! Changes one path of the workspace. Whenever we are killed, the path is whole: it has what it
//! had, or what it should have.

use super::content;
use super::durability::Durability;
use super::tree::{
    EntryType, HeldFolder, OWNERS_RIGHTS, PERMISSIONS, Shape, TEMPORARY_NAME, Tree, parent_of,
    shown,
};
use crate::error::{Context, Error, Result};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

/// The apply of another stage may be using the temporary name.
const NAME_WAIT: Duration = Duration::from_secs(5);
const NAME_PAUSE: Duration = Duration::from_millis(2);
/// A draft is private until it is complete.
const DRAFT_MODE: u32 = 0o600;

/// A file, link or folder that waits under the temporary name, beside its place. Dropping it
/// removes it.
pub(super) struct Draft {
    folder: HeldFolder,
    is_placed: bool,
}

impl Draft {
    pub(super) fn file(
        workspace: &Tree,
        path: &Path,
        shape: &Shape,
        bytes: &File,
        durability: Durability,
    ) -> Result<Self> {
        let mut options = File::options();
        options.write(true).create_new(true).mode(DRAFT_MODE);
        let (draft, file) = Self::make(workspace, path, |place| options.open(place))?;

        content::copy(bytes, &file)?;
        file.set_permissions(Permissions::from_mode(shape.mode & PERMISSIONS))?;
        durability.wrote(&file)?;
        Ok(draft)
    }

    pub(super) fn link_or_folder(workspace: &Tree, path: &Path, shape: &Shape) -> Result<Self> {
        match (shape.entry_type, &shape.target) {
            (EntryType::Link, Some(target)) => {
                let (draft, ()) = Self::make(workspace, path, |place| symlink(target, place))?;
                Ok(draft)
            }
            (EntryType::Folder, _) => {
                let make = |place: &Path| DirBuilder::new().mode(OWNERS_RIGHTS).create(place);
                let (draft, ()) = Self::make(workspace, path, make)?;
                set_mode(&draft.folder.subfolder(TEMPORARY_NAME)?, shape.mode)?;
                Ok(draft)
            }
            _ => Err(Error::invalid("it is no file, link or folder")),
        }
    }

    /// `create` fails if something has the name.
    fn make<T>(
        workspace: &Tree,
        path: &Path,
        create: impl Fn(&Path) -> io::Result<T>,
    ) -> Result<(Self, T)> {
        let folder = workspace.folder(parent_of(path))?;
        let place = folder.path_of(TEMPORARY_NAME);
        let made = when_name_is_free(parent_of(path), || create(&place))?;

        let draft = Self {
            folder,
            is_placed: false,
        };
        Ok((draft, made))
    }

    /// Replaces what is at the path, which is no folder.
    pub(super) fn place(mut self, path: &Path) -> io::Result<()> {
        let draft = self.folder.path_of(TEMPORARY_NAME);
        fs::rename(draft, last_step(&self.folder, path))?;
        self.is_placed = true;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_placed {
            let _ = remove_at(&self.folder.path_of(TEMPORARY_NAME));
        }
    }
}

/// Removes a file, a link or an empty folder.
pub(super) fn remove(workspace: &Tree, path: &Path) -> io::Result<()> {
    let folder = workspace.folder(parent_of(path))?;
    remove_at(&last_step(&folder, path))
}

fn remove_at(place: &Path) -> io::Result<()> {
    if place.symlink_metadata()?.is_dir() {
        fs::remove_dir(place)
    } else {
        fs::remove_file(place)
    }
}

/// A shared folder keeps the set-group bit that it has or inherits.
pub(super) fn set_mode(folder: &HeldFolder, mode: u32) -> io::Result<()> {
    let present = folder.own_path().metadata()?.mode();
    let wanted = present & !PERMISSIONS | mode & PERMISSIONS | OWNERS_RIGHTS;
    if wanted == present {
        return Ok(());
    }
    fs::set_permissions(folder.own_path(), Permissions::from_mode(wanted))
}

/// Makes the folders above a path that are missing, as `mkdir -p` does.
pub(super) fn make_folders_above(workspace: &Tree, path: &Path) -> io::Result<()> {
    let parent = parent_of(path);
    if workspace.look(parent)?.is_some() {
        return Ok(());
    }

    let mut reached = PathBuf::new();
    for name in parent {
        let above = workspace.folder(&reached)?;
        reached.push(name);
        if workspace.look(&reached)?.is_none() {
            fs::create_dir(above.path_of(name))?;
        }
    }
    Ok(())
}

/// Removes the draft that a killed process may have left in this folder.
pub(super) fn remove_draft_in(workspace: &Tree, folder: &Path) -> Result<()> {
    let removed = workspace
        .folder(folder)
        .and_then(|held| remove_at(&held.path_of(TEMPORARY_NAME)));

    match removed {
        Err(error) if crate::sys::fd::means_absent(&error) => Ok(()),
        removed => {
            let path = shown(&folder.join(TEMPORARY_NAME));
            removed.context(format_args!("cannot remove {path}"))
        }
    }
}

/// What has the temporary name after a kill is taken for ours. So nothing else may have it before.
pub(super) fn require_free_name_in(workspace: &Tree, folder: &Path) -> Result<()> {
    let Ok(held) = workspace.folder(folder) else {
        return Ok(());
    };

    let place = held.path_of(TEMPORARY_NAME);
    when_name_is_free(folder, || match place.symlink_metadata() {
        Ok(_) => Err(ErrorKind::AlreadyExists.into()),
        Err(_) => Ok(()),
    })
}

fn when_name_is_free<T>(folder: &Path, attempt: impl Fn() -> io::Result<T>) -> Result<T> {
    let deadline = Instant::now() + NAME_WAIT;
    while Instant::now() < deadline {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => thread::sleep(NAME_PAUSE),
            result => return Ok(result?),
        }
    }

    let cause = format!("{} is in the way", shown(&folder.join(TEMPORARY_NAME)));
    let help = "if `stage list` shows a stage as busy or interrupted, finish that; or remove it";
    Err(Error::invalid(cause).help(help))
}

/// The path's last name, in the folder above it.
fn last_step(parent: &HeldFolder, path: &Path) -> PathBuf {
    parent.path_of(path.file_name().unwrap_or_default())
}
