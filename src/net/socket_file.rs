//! The file of a Unix socket that only this user can connect to.

use crate::error::{Context, Error, Result};
use crate::private_folder;
use crate::sys::{self, fd, rights, socket};
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{self, Path, PathBuf};

const PRIVATE_FOLDER_MODE: u32 = 0o700;
const PRIVATE_FILE_MODE: u32 = 0o600;
const WRITABLE_BY_OTHERS: u32 = 0o002;
/// In a folder with this bit, such as `/tmp`, only a file's owner may remove it.
const STICKY: u32 = 0o1000;

/// Keeps a socket's file from the sandbox's commands, or says why that cannot be done.
type Hide<'a> = &'a dyn Fn(&Path) -> Result<()>;

/// Dropping it removes the socket, unless something else has taken its place.
pub(crate) struct SocketFile {
    path: PathBuf,
    /// Held open so that its inode number cannot go to another file.
    inode: File,
    /// A folder that was made for this socket alone, and goes with it.
    private_folder: Option<PathBuf>,
}

impl SocketFile {
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Listens in a new folder, in the first of `places` that is short enough, writable, and can be
    /// kept from the sandbox.
    pub(crate) fn private(places: &[PathBuf], hide: Hide) -> Result<(Self, UnixListener)> {
        private_folder::in_first_of(places, |place| Self::in_new_folder(place, hide))
    }

    fn in_new_folder(place: &Path, hide: Hide) -> Result<(Self, UnixListener)> {
        let folder = private_folder::make_new_in(place)?;

        match Self::at(&folder.join("socket"), hide) {
            Ok((mut file, listener)) => {
                file.private_folder = Some(folder);
                Ok((file, listener))
            }
            Err(error) => {
                let _ = fs::remove_dir(&folder);
                Err(error)
            }
        }
    }

    /// Listens at a path of the owner's choice.
    pub(crate) fn at(path: &Path, hide: Hide) -> Result<(Self, UnixListener)> {
        Self::bind_and_hide(path, hide).context(format_args!("cannot listen on {}", path.display()))
    }

    /// Listens in a folder that is hidden already. The path is absolute, and may have any length.
    #[cfg(feature = "cli")]
    pub(crate) fn in_hidden_folder(path: &Path) -> Result<(Self, UnixListener)> {
        Self::bind(path.into()).context(format_args!("cannot listen on {}", path.display()))
    }

    fn bind_and_hide(path: &Path, hide: Hide) -> Result<(Self, UnixListener)> {
        let path = path::absolute(path)?;
        check_length(&path)?;
        let (file, listener) = Self::bind(path)?;

        // If this fails, dropping `file` removes the socket again.
        hide(&file.path)?;
        Ok((file, listener))
    }

    fn bind(path: PathBuf) -> Result<(Self, UnixListener)> {
        let folder = open_folder_of(&path)?;
        remove_dead_socket(&path, rights::uid())?;

        let listener = bind_privately(&folder, &path)?;
        let file = Self {
            inode: fd::locate(&path)?,
            path,
            private_folder: None,
        };
        Ok((file, listener))
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if let Ok(ours) = self.inode.metadata()
            && is_still_at(&self.path, &ours)
        {
            let _ = fs::remove_file(&self.path);
        }

        if let Some(folder) = &self.private_folder {
            let _ = fs::remove_dir(folder);
        }
    }
}

fn check_length(path: &Path) -> Result<()> {
    let length = path.as_os_str().len();
    let most = socket::MAX_PATH;
    if length > most {
        let cause = format!("the path has {length} bytes and Linux allows {most}");
        return Err(Error::invalid(cause)
            .help("choose a shorter path, or leave it out to get a private one"));
    }
    Ok(())
}

/// Makes the folder if it is missing, and refuses one that every user can tamper with. A group or
/// another user with rights in it is one that the owner has chosen to trust.
fn open_folder_of(path: &Path) -> Result<File> {
    let Some(parent) = path.parent() else {
        return Err(Error::invalid("it is a folder"));
    };
    DirBuilder::new()
        .recursive(true)
        .mode(PRIVATE_FOLDER_MODE)
        .create(parent)?;
    let folder = fd::locate(parent)?;

    let mode = folder.metadata()?.mode();
    let others_can_write = mode & WRITABLE_BY_OTHERS != 0;
    let is_sticky = mode & STICKY != 0;
    if others_can_write && !is_sticky {
        return Err(Error::invalid("other users could replace it in its folder")
            .help("use a folder of your own with mode 0700"));
    }
    Ok(folder)
}

/// Frees the path of a dead socket of `owner`'s, and refuses anything else that is there.
fn remove_dead_socket(path: &Path, owner: u32) -> Result<()> {
    let Ok(found) = path.symlink_metadata() else {
        return Ok(());
    };

    let taken = |cause: &str| Error::invalid(cause).help("choose another path");
    if !found.file_type().is_socket() {
        return Err(taken("something that is not a socket is there already"));
    }
    if found.uid() != owner {
        return Err(taken("another user's socket is there"));
    }

    let is_dead = socket::knock(path).is_err_and(|why| why.kind() == ErrorKind::ConnectionRefused);
    // A server that starts beside us may have replaced the dead socket since we looked.
    if !is_dead || !is_still_at(path, &found) {
        return Err(taken("another server is listening there"));
    }

    fs::remove_file(path)?;
    Ok(())
}

/// Makes the socket under another name and links it into place, so that it is never seen before it
/// is private and listening, and never replaces anything.
fn bind_privately(folder: &File, path: &Path) -> Result<UnixListener> {
    // By way of the descriptor, the draft's path is short however long the folder's is.
    let name = format!(".agent-socket-{:016x}", sys::random()?);
    let draft = fd::path_through_proc(folder).join(name);
    let listener = UnixListener::bind(&draft)?;

    let linked = fs::set_permissions(&draft, Permissions::from_mode(PRIVATE_FILE_MODE))
        .and_then(|()| fs::hard_link(&draft, path));
    // The draft's name goes whether that worked or not.
    fs::remove_file(&draft)?;
    linked?;

    Ok(listener)
}

fn is_still_at(path: &Path, file: &Metadata) -> bool {
    let Ok(found) = path.symlink_metadata() else {
        return false;
    };
    found.dev() == file.dev() && found.ino() == file.ino()
}

#[cfg(test)]
mod tests;
