//! Makes the journal's folder: at the start, and again if it is removed.

use crate::error::{Context, Error, Result};
use crate::sys::fd::{self, Status};
use std::fs::{DirBuilder, File};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};

const OWNER_ONLY: u32 = 0o700;

/// Makes the folder of a journal that is to be opened. The caller has judged the links on the way.
pub(super) fn make_for(journal: &Path) -> Result<()> {
    let journal = std::path::absolute(journal)?;
    let Some(folder) = journal.parent().filter(|folder| !folder.exists()) else {
        return Ok(());
    };

    make_again(&with_links_followed(folder)?, None).context("cannot make its folder")?;
    Ok(())
}

/// An absolute path, with the links followed in as much of it as exists.
pub(crate) fn with_links_followed(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    for above in path.ancestors() {
        if let (Ok(mut real), Ok(missing)) = (above.canonicalize(), path.strip_prefix(above)) {
            // Once the folder is made, the path would lead back to a place that nobody has checked.
            if missing.components().any(|it| it == Component::ParentDir) {
                return Err(
                    Error::invalid("it has `..` after a folder that does not exist")
                        .help("spell the path without `..`"),
                );
            }

            real.extend(missing);
            return Ok(real);
        }
    }
    Ok(path)
}

/// For another file that commands must not be able to lead astray.
#[cfg(feature = "cli")]
pub(crate) fn open_real_folder(folder: &Path) -> Result<File> {
    make_again(folder, None)
}

/// Makes what is missing of an absolute path that was free of links, and opens it.
///
/// Commands may be running. So each folder is made in the open folder above it, and no link is
/// followed.
pub(super) fn make_again(folder: &Path, workspace: Option<&Path>) -> Result<File> {
    let mut path = PathBuf::from("/");
    let mut above = fd::locate(&path)?;

    for name in folder.iter().skip(1) {
        path.push(name);
        let name = Path::new(name);

        if fd::find(&above, name)?.is_none() {
            // A new one would not be the sandbox's, and would be in the owner's way.
            if workspace.is_some_and(|workspace| workspace.starts_with(&path)) {
                return Err(Error::invalid("the workspace has been moved or removed"));
            }
            make_in(&above, name)?;
        }
        above = enter(&above, name)?;
    }
    Ok(above)
}

fn make_in(above: &File, name: &Path) -> Result<()> {
    let path = fd::path_through_proc(above).join(name);
    match DirBuilder::new().mode(OWNER_ONLY).create(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
        _ => Ok(()),
    }
}

fn enter(above: &File, name: &Path) -> Result<File> {
    let Some(found) = fd::find(above, name)? else {
        return Err(Error::invalid("its folder does not exist"));
    };

    let status = Status::of(&found)?;
    if status.is_link() {
        return Err(Error::invalid("a link has taken its place"));
    }
    if !status.is_folder() {
        return Err(Error::invalid("a file has taken its folder's place"));
    }
    Ok(found)
}
