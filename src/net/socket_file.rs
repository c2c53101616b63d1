//! A private socket's file, and who may connect to it.

use crate::error::{Context, Error, Result};
use crate::sys::{self, rights, socket};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

/// Whether the peer is this user, and not a command in one of our sandboxes.
pub(crate) fn admits(stream: &UnixStream) -> bool {
    socket::peer(stream).is_ok_and(|(uid, pid)| {
        uid == rights::uid()
            && (pid == 0 || !(crate::plan::tag::is_confined(pid) || socket::peer_has_ended(stream)))
    })
}

/// Keeps a socket's file from the sandbox's commands, or says why that cannot be done.
type Hide<'a> = &'a dyn Fn(&Path) -> Result<()>;

/// Dropping it removes the socket, unless something else has taken its place.
pub(crate) struct SocketFile {
    path: PathBuf,
    /// Held open so that its inode number cannot go to another file.
    inode: File,
    private_folder: bool,
}

impl SocketFile {
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// In the first of the usual places that is short enough, writable, and can be kept from the sandbox.
    pub(crate) fn private(workspace: Option<&Path>, hide: Hide) -> Result<(Self, UnixListener)> {
        let in_folder = |base: PathBuf| {
            let folder = base.join(format!("agent-socket-{:016x}", sys::random()?));
            DirBuilder::new()
                .mode(0o700)
                .create(&folder)
                .context(format_args!("cannot make {}", folder.display()))?;
            let (mut file, listener) = Self::at(&folder.join("socket"), hide)
                .inspect_err(|_| drop(fs::remove_dir(&folder)))?;
            file.private_folder = true;
            Ok((file, listener))
        };
        let chosen = ["XDG_RUNTIME_DIR", "TMPDIR"]
            .into_iter()
            .filter_map(std::env::var_os)
            .map(PathBuf::from);
        // Not in the workspace, where it would be litter.
        let usable = |base: &PathBuf| {
            base.is_absolute() && !workspace.is_some_and(|workspace| base.starts_with(workspace))
        };
        let mut bases = chosen.chain(["/tmp".into()]).filter(usable);
        bases
            .find_map(|base| in_folder(base).ok())
            .map_or_else(|| in_folder("/var/tmp".into()), Ok)
    }

    pub(crate) fn at(path: &Path, hide: Hide) -> Result<(Self, UnixListener)> {
        let bound = std::path::absolute(path)
            .map_err(Error::from)
            .and_then(Self::bind)
            .and_then(|(file, listener)| {
                hide(&file.path)?;
                Ok((file, listener))
            });
        bound.context(format_args!("cannot listen on {}", path.display()))
    }

    fn bind(path: PathBuf) -> Result<(Self, UnixListener)> {
        let length = path.as_os_str().len();
        if length > socket::MAX_PATH {
            let cause = format!(
                "the path has {length} bytes and Linux allows {}",
                socket::MAX_PATH
            );
            return Err(Error::invalid(cause)
                .help("choose a shorter path, or leave it out to get a private one"));
        }
        let parent = path
            .parent()
            .ok_or_else(|| Error::invalid("it is a folder"))?;
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(parent)?;
        let folder = sys::fd::locate(parent)?;
        let facts = folder.metadata()?;
        if facts.mode() & 0o1002 == 0o002 {
            return Err(Error::invalid("other users could replace it in its folder")
                .help("use a folder of your own with mode 0700"));
        }
        clear(&path)?;
        // Made under another name and linked into place, so that it is never seen before it is
        // private and listening, and never replaces anything.
        let draft = format!(
            "/proc/self/fd/{}/.agent-socket-{:016x}",
            folder.as_raw_fd(),
            sys::random()?
        );
        let listener = UnixListener::bind(&draft)?;
        let placed = fs::set_permissions(&draft, Permissions::from_mode(0o600))
            .and_then(|()| fs::hard_link(&draft, &path));
        fs::remove_file(&draft).and(placed)?;
        Ok((
            Self {
                inode: sys::fd::locate(&path)?,
                path,
                private_folder: false,
            },
            listener,
        ))
    }
}

fn same_file(a: &fs::Metadata, b: &fs::Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Removes a dead socket of this user's, and refuses anything else.
fn clear(path: &Path) -> Result<()> {
    let Ok(found) = path.symlink_metadata() else {
        return Ok(());
    };
    let cause = if !found.file_type().is_socket() {
        "something that is not a socket is there already"
    } else if found.uid() != rights::uid() {
        "another user's socket is there"
    } else if socket::knock(path).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
        && path
            .symlink_metadata()
            .is_ok_and(|now| same_file(&now, &found))
    {
        return Ok(fs::remove_file(path)?);
    } else {
        "another server is listening there"
    };
    Err(Error::invalid(cause).help("choose another path"))
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if matches!((self.path.symlink_metadata(), self.inode.metadata()), (Ok(there), Ok(ours)) if same_file(&there, &ours))
        {
            let _ = fs::remove_file(&self.path);
        }
        if let Some(folder) = self.path.parent().filter(|_| self.private_folder) {
            let _ = fs::remove_dir(folder);
        }
    }
}
