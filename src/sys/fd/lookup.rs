//! Looking at files below a root that need not be this process's own.
//!
//! A path here is absolute, and starts at the `root` that is given with it.

use super::locate::locate_without_links;
use crate::sys::ffi::{c_string, check};
use serde::{Deserialize, Serialize};
use std::ffi::{CStr, OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

const STATX_BASIC_STATS: u32 = 0x7ff;
const STATX_MNT_ID: u32 = 0x1000;
const STATX_ATTR_MOUNT_ROOT: u64 = 0x2000;

/// The kernel's `statx`, which not every C library declares.
#[derive(Default)]
#[repr(C)]
struct Statx {
    mask: u32,
    block_size: u32,
    attributes: u64,
    links: u32,
    uid: u32,
    gid: u32,
    mode: u16,
    padding: u16,
    inode: u64,
    sizes: [u64; 3],
    times: [u64; 8],
    special_device: [u32; 2],
    device_major: u32,
    device_minor: u32,
    mount: u64,
    rest: [u64; 13],
}

const _: () = assert!(size_of::<Statx>() == 256);

/// Names one file for as long as something holds it. After that its number may be reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct FileId {
    pub(crate) device: u64,
    pub(crate) inode: u64,
}

/// A file, as seen through one mount.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) mount: u64,
    pub(crate) file: FileId,
}

#[derive(Clone, Copy)]
pub(crate) struct Status {
    pub(crate) identity: Identity,
    pub(crate) mode: u32,
    pub(crate) links: u32,
    pub(crate) is_mount_root: bool,
}

impl Status {
    pub(crate) fn of(file: &File) -> io::Result<Self> {
        statx(file, c"")
    }

    /// One system call. A link at the end is not followed. One on the way is, and an absolute one
    /// then leads out of `root`.
    pub(crate) fn at(root: &File, path: &Path) -> io::Result<Self> {
        statx(root, &c_string(below_root(path))?)
    }

    pub(crate) fn is_folder(&self) -> bool {
        self.mode & libc::S_IFMT == libc::S_IFDIR
    }

    pub(crate) fn is_link(&self) -> bool {
        self.mode & libc::S_IFMT == libc::S_IFLNK
    }
}

fn statx(start: &File, path: &CStr) -> io::Result<Status> {
    let flags = libc::AT_EMPTY_PATH | libc::AT_SYMLINK_NOFOLLOW | libc::AT_NO_AUTOMOUNT;
    let mut found = Statx::default();
    // SAFETY: `path` is a C string, and the kernel writes one `statx`, whose layout `found` has.
    check(unsafe {
        libc::syscall(
            libc::SYS_statx,
            start.as_raw_fd(),
            path.as_ptr(),
            flags,
            STATX_BASIC_STATS | STATX_MNT_ID,
            &mut found,
        )
    })?;
    if found.mask & STATX_MNT_ID == 0 {
        return Err(io::Error::other("the kernel does not name its mount"));
    }

    let file = FileId {
        device: u64::from(found.device_major) << 32 | u64::from(found.device_minor),
        inode: found.inode,
    };
    Ok(Status {
        identity: Identity {
            mount: found.mount,
            file,
        },
        mode: found.mode.into(),
        links: found.links,
        is_mount_root: found.attributes & STATX_ATTR_MOUNT_ROOT != 0,
    })
}

/// A handle on what is at `path`, which may be a link. A link on the way is an error.
///
/// `None` means that the kernel has looked, and that nothing is there.
pub(crate) fn find(root: &File, path: &Path) -> io::Result<Option<File>> {
    match locate_without_links(root, below_root(path)) {
        Ok(file) => Ok(Some(file)),
        Err(error) if means_absent(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Whether the error proves that a path leads to nothing. Nothing lies below what is no folder.
pub(crate) fn means_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub(crate) fn read_link(root: &File, path: &Path) -> io::Result<PathBuf> {
    read_link_at(root, &c_string(below_root(path))?)
}

/// The target of the link on which `handle` is a handle.
pub(crate) fn read_link_itself(handle: &File) -> io::Result<PathBuf> {
    read_link_at(handle, c"")
}

fn read_link_at(start: &File, path: &CStr) -> io::Result<PathBuf> {
    // No link's target is longer.
    let mut target = [0u8; libc::PATH_MAX as usize];

    // SAFETY: `path` is a C string, and the kernel writes no more than the buffer's length.
    let length = check(unsafe {
        let buffer = target.as_mut_ptr().cast();
        libc::readlinkat(start.as_raw_fd(), path.as_ptr(), buffer, target.len())
    })?;
    Ok(OsString::from_vec(target[..length as usize].to_vec()).into())
}

/// A path that leads to the open file wherever that has moved, for calls that take only paths.
pub(crate) fn path_through_proc(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn below_root(path: &Path) -> &OsStr {
    let bytes = path.as_os_str().as_bytes();
    match bytes.iter().position(|&byte| byte != b'/') {
        Some(start) => OsStr::from_bytes(&bytes[start..]),
        None => OsStr::new("."),
    }
}
