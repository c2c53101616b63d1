//! Files: those in memory, those that are found but not opened, and their room on the disk.

use crate::sys::ffi::{c_string, check, own, retry};
use crate::sys::rights::{self, Resource, THIS_PROCESS};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::mem;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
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

/// A nameless file in memory that holds `content`, positioned at its start.
pub(crate) fn memory_file(content: &[u8]) -> io::Result<File> {
    check_file_size_limit(content.len() as u64)?;

    let name = c"agent-socket";
    // SAFETY: the name is a C string, and the call returns a new descriptor.
    let fd = unsafe { own(libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC)) }?;

    let file = File::from(fd);
    file.write_all_at(content, 0)?;
    Ok(file)
}

/// The limit binds files in memory too, and a write past it brings a signal that kills.
fn check_file_size_limit(bytes: u64) -> io::Result<()> {
    let most = rights::limit(THIS_PROCESS, Resource::FileSize)?.soft;
    if bytes <= most {
        return Ok(());
    }

    let cause = format!(
        "the limit on the size of files (ulimit -f) is {most} bytes, \
         and agent-socket needs a file in memory of {bytes}"
    );
    Err(io::Error::new(io::ErrorKind::FileTooLarge, cause))
}

/// Opens a file for reading. It returns at once even for a FIFO that has no writer.
pub(crate) fn open_without_waiting(path: &Path) -> io::Result<File> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    File::options().read(true).custom_flags(flags).open(path)
}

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

pub(crate) fn is_on_procfs(file: &File) -> io::Result<bool> {
    Ok(file_system_type(file)? == libc::PROC_SUPER_MAGIC as u32)
}

pub(crate) fn is_on_overlayfs(file: &File) -> io::Result<bool> {
    Ok(file_system_type(file)? == libc::OVERLAYFS_SUPER_MAGIC as u32)
}

pub(crate) fn is_on_cgroup_v2(file: &File) -> io::Result<bool> {
    Ok(file_system_type(file)? == libc::CGROUP2_SUPER_MAGIC as u32)
}

/// The C libraries disagree on the type of this number, and of their constants for it.
fn file_system_type(file: &File) -> io::Result<u32> {
    // SAFETY: all zeroes is a valid statfs.
    let mut file_system: libc::statfs = unsafe { mem::zeroed() };
    // SAFETY: fstatfs writes one statfs.
    check(unsafe { libc::fstatfs(file.as_raw_fd(), &mut file_system) })?;
    Ok(file_system.f_type as u32)
}

/// Sets disk space aside past the end of a file, where the file system can.
pub(crate) fn reserve(file: &File, offset: u64, length: u64) -> io::Result<()> {
    let fd = file.as_raw_fd();
    let mode = libc::FALLOC_FL_KEEP_SIZE;
    // SAFETY: fallocate takes integers.
    let reserved = retry(|| unsafe { libc::fallocate(fd, mode, offset as _, length as _) });

    match reserved {
        Ok(_) => Ok(()),
        Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) => Ok(()),
        Err(error) => Err(error),
    }
}
