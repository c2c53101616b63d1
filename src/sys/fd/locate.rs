//! Handles on files that are found and not opened, each with its own rules for links and mounts.

use crate::sys::ffi::{c_string, own};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::path::Path;

/// The kernel's `open_how`.
#[repr(C)]
struct OpenHow {
    flags: u64,
    mode: u64,
    resolve: u64,
}

const ONLY_LOCATE: OpenHow = OpenHow {
    flags: (libc::O_PATH | libc::O_CLOEXEC) as u64,
    mode: 0,
    resolve: libc::RESOLVE_NO_MAGICLINKS,
};

/// A handle on whatever is at `path`, without opening it or following `/proc`'s magic links.
pub(crate) fn locate(path: &Path) -> io::Result<File> {
    open_at(libc::AT_FDCWD, path.as_os_str(), ONLY_LOCATE)
}

/// Like [`locate`]. A relative path starts at `start`.
pub(crate) fn locate_from(start: &File, path: &OsStr) -> io::Result<File> {
    open_at(start.as_raw_fd(), path, ONLY_LOCATE)
}

/// Like [`locate_from`], for a folder. It gives `WouldBlock` in place of waiting for a lock or a disk.
pub(crate) fn locate_cached_folder(start: &File, path: &OsStr) -> io::Result<File> {
    let how = OpenHow {
        flags: ONLY_LOCATE.flags | (libc::O_DIRECTORY | libc::O_NOFOLLOW) as u64,
        mode: 0,
        resolve: ONLY_LOCATE.resolve | libc::RESOLVE_CACHED,
    };
    open_at(start.as_raw_fd(), path, how)
}

/// A handle on a folder in `parent`. It fails for a link and for a mount point.
pub(crate) fn locate_folder_in(parent: &File, name: &OsStr) -> io::Result<File> {
    let how = OpenHow {
        flags: (libc::O_PATH | libc::O_DIRECTORY | libc::O_CLOEXEC) as u64,
        mode: 0,
        resolve: libc::RESOLVE_BENEATH | libc::RESOLVE_NO_SYMLINKS | libc::RESOLVE_NO_XDEV,
    };
    open_at(parent.as_raw_fd(), name, how)
}

/// A handle on what is at a relative `path` in the mount of `root`, which may be a link. It is
/// `None` if nothing is there, or if a link is on the way.
pub(crate) fn locate_beneath(root: &File, path: &Path) -> io::Result<Option<File>> {
    let how = OpenHow {
        flags: (libc::O_PATH | libc::O_NOFOLLOW | libc::O_CLOEXEC) as u64,
        mode: 0,
        resolve: libc::RESOLVE_BENEATH | libc::RESOLVE_NO_SYMLINKS | libc::RESOLVE_NO_XDEV,
    };

    match open_at(root.as_raw_fd(), path.as_os_str(), how) {
        Ok(file) => Ok(Some(file)),
        Err(error) => match error.raw_os_error() {
            Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP) => Ok(None),
            _ => Err(error),
        },
    }
}

/// A handle on what is at `path`, which may be a link. A link on the way is an error.
pub(super) fn locate_without_links(start: &File, path: &OsStr) -> io::Result<File> {
    let how = OpenHow {
        flags: (libc::O_PATH | libc::O_NOFOLLOW | libc::O_CLOEXEC) as u64,
        mode: 0,
        resolve: libc::RESOLVE_NO_SYMLINKS,
    };
    open_at(start.as_raw_fd(), path, how)
}

fn open_at(start: RawFd, path: &OsStr, how: OpenHow) -> io::Result<File> {
    let path = c_string(path)?;

    // SAFETY: `how` has the layout of `open_how`, `path` is a C string, and the descriptor is new.
    let fd = unsafe {
        own(libc::syscall(
            libc::SYS_openat2,
            start,
            path.as_ptr(),
            &how,
            size_of_val(&how),
        ))
    }?;
    Ok(fd.into())
}
