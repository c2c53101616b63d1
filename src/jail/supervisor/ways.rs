//! Making the way to a path, in folders that commands may have written.
//!
//! Those of another run may be at work there even now. So each step is taken from the descriptor
//! of the last, and no link is followed.

use crate::sys;
use crate::sys::fd::{self, Status, path_through_proc};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

/// An honest step takes three: clear, make and find.
const MAX_TRIES: usize = 64;
const OWNERS_RIGHTS: u32 = 0o700;
const ALL_RIGHTS: u32 = 0o7777;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Folder,
    File,
}

/// The default makes what is missing, and changes nothing that is there.
#[derive(Default)]
pub(super) struct Ways {
    /// The mounts on which what is in the way gets cleared, and closed folders get opened.
    kept_mounts: Vec<u64>,
}

impl Ways {
    /// Allows mending on the mount of this folder.
    pub(super) fn mend_in(&mut self, folder: &File) -> io::Result<()> {
        self.kept_mounts.push(Status::of(folder)?.identity.mount);
        Ok(())
    }

    pub(super) fn may_mend(&self, found: &Status) -> bool {
        self.kept_mounts.contains(&found.identity.mount)
    }

    /// A handle on the file or folder at `path`, which starts at `top` even if it is absolute.
    pub(super) fn make(&self, top: &File, path: &Path, kind: Kind) -> io::Result<File> {
        let mut reached = top.try_clone()?;
        let mut parts = path.components().peekable();

        while let Some(part) = parts.next() {
            let is_last = parts.peek().is_none();
            let kind = if is_last { kind } else { Kind::Folder };
            match part {
                Component::Normal(name) => reached = self.step(&reached, name, kind)?,
                Component::ParentDir => return Err(ErrorKind::InvalidInput.into()),
                Component::RootDir | Component::CurDir | Component::Prefix(_) => {}
            }
        }
        Ok(reached)
    }

    fn step(&self, folder: &File, name: &OsStr, kind: Kind) -> io::Result<File> {
        let path = path_through_proc(folder).join(name);

        for _ in 0..MAX_TRIES {
            let Some(found) = fd::find(folder, name.as_ref())? else {
                create(&path, kind)?;
                continue;
            };

            let status = Status::of(&found)?;
            let fits = !status.is_link() && status.is_folder() == (kind == Kind::Folder);
            match (fits, self.may_mend(&status)) {
                (true, true) => return open_up(found, &status),
                (true, false) => return Ok(found),
                (false, true) => clear(&path)?,
                (false, false) => {
                    let cause = format!("{name:?} is a link, or of the wrong kind");
                    return Err(io::Error::other(cause));
                }
            }
        }
        Err(io::Error::other(format!("{name:?} keeps changing")))
    }
}

fn create(path: &Path, kind: Kind) -> io::Result<()> {
    let created = match kind {
        Kind::Folder => fs::create_dir(path),
        Kind::File => File::create_new(path).map(drop),
    };

    // Another run may have been first.
    match created {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        created => created,
    }
}

fn open_up(found: File, status: &Status) -> io::Result<File> {
    if status.is_folder() && status.mode & OWNERS_RIGHTS != OWNERS_RIGHTS {
        let mode = status.mode & ALL_RIGHTS | OWNERS_RIGHTS;
        fs::set_permissions(path_through_proc(&found), Permissions::from_mode(mode))?;
    }
    Ok(found)
}

/// Frees a name. A file or folder that holds anything is only moved aside.
pub(super) fn clear(path: &Path) -> io::Result<()> {
    let cleared = path.symlink_metadata().and_then(|found| {
        if found.is_dir() {
            fs::remove_dir(path).or_else(|_| fs::rename(path, beside(path, "moved")?))
        } else if found.is_file() && found.len() > 0 {
            fs::rename(path, beside(path, "moved")?)
        } else {
            fs::remove_file(path)
        }
    });

    // Another run may have been first, and put a folder there. The caller looks again.
    match cleared {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
            Ok(())
        }
        cleared => cleared,
    }
}

/// An unused name in the same folder, such as `.cargo.moved-1a2b3c4d`.
pub(super) fn beside(path: &Path, label: &str) -> io::Result<PathBuf> {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{label}-{:08x}", sys::random()? as u32));
    Ok(name.into())
}
