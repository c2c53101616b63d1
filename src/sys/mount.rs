//! Namespaces and mounts.

use super::{c_string, check, own};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::ptr::null;

pub(crate) use libc::{
    CLONE_NEWIPC, CLONE_NEWNET, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWUSER, CLONE_NEWUTS,
};

pub(crate) fn unshare(namespaces: i32) -> io::Result<()> {
    // SAFETY: unshare takes an integer.
    check(unsafe { libc::unshare(namespaces) }).map(drop)
}

pub(crate) fn join(mount_namespace: &OwnedFd) -> io::Result<()> {
    // SAFETY: setns takes integers.
    check(unsafe { libc::setns(mount_namespace.as_raw_fd(), CLONE_NEWNS) }).map(drop)
}

/// Stops mounts from spreading between this namespace and the one it was copied from.
pub(crate) fn make_private() -> io::Result<()> {
    // SAFETY: the target is a C string, and a change of propagation reads no other pointer.
    check(unsafe {
        libc::mount(
            null(),
            c"/".as_ptr(),
            null(),
            libc::MS_REC | libc::MS_PRIVATE,
            null(),
        )
    })
    .map(drop)
}

/// Mounts a new file system.
pub(crate) fn new(kind: &str, at: &Path, options: &str) -> io::Result<()> {
    let flags = libc::MS_NOSUID | if kind == "devpts" { 0 } else { libc::MS_NODEV };
    let (kind, at, options) = (c_string(kind)?, c_string(at)?, c_string(options)?);
    // SAFETY: all four pointers are C strings that outlive the call.
    check(unsafe {
        libc::mount(
            kind.as_ptr(),
            at.as_ptr(),
            kind.as_ptr(),
            flags,
            options.as_ptr().cast(),
        )
    })
    .map(drop)
}

/// Makes one mount read-only, and not those below it.
pub(crate) fn set_read_only(at: &Path) -> io::Result<()> {
    set_attributes(libc::AT_FDCWD, at, 0)
}

fn set_attributes(from: i32, path: &Path, flags: i32) -> io::Result<()> {
    const READ_ONLY: u64 = 1;
    let (path, attributes) = (c_string(path)?, [READ_ONLY, 0, 0, 0]);
    // SAFETY: `path` is a C string, and `attributes` has the layout of `mount_attr`.
    check(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            from,
            path.as_ptr(),
            flags,
            &attributes,
            size_of_val(&attributes),
        )
    })
    .map(drop)
}

/// A copy of a file, link or folder with the mounts below it, not yet attached anywhere.
pub(crate) struct Tree(OwnedFd);

impl Tree {
    pub(crate) fn copy(path: &Path, writable: bool) -> io::Result<Self> {
        const CLONE: i32 = 1;
        let (path, flags) = (
            c_string(path)?,
            CLONE | libc::O_CLOEXEC | libc::AT_RECURSIVE | libc::AT_SYMLINK_NOFOLLOW,
        );
        // SAFETY: `path` is a C string, and the call returns a new descriptor.
        let tree = unsafe {
            own(libc::syscall(
                libc::SYS_open_tree,
                libc::AT_FDCWD,
                path.as_ptr(),
                flags,
            ))
        }?;
        if !writable {
            set_attributes(
                tree.as_raw_fd(),
                Path::new(""),
                libc::AT_EMPTY_PATH | libc::AT_RECURSIVE,
            )?;
        }
        Ok(Self(tree))
    }

    /// Mounts it at `at`. A link there is covered, not followed.
    pub(crate) fn attach(self, at: &Path) -> io::Result<()> {
        const FROM_DESCRIPTOR: i32 = 4;
        let at = c_string(at)?;
        // SAFETY: both paths are C strings.
        check(unsafe {
            libc::syscall(
                libc::SYS_move_mount,
                self.0.as_raw_fd(),
                c"".as_ptr(),
                libc::AT_FDCWD,
                at.as_ptr(),
                FROM_DESCRIPTOR,
            )
        })
        .map(drop)
    }
}

/// Makes the current folder the root, and lets go of the old root.
pub(crate) fn pivot_here() -> io::Result<()> {
    // SAFETY: every pointer is a C string.
    unsafe {
        check(libc::syscall(
            libc::SYS_pivot_root,
            c".".as_ptr(),
            c".".as_ptr(),
        ))?;
        check(libc::umount2(c".".as_ptr(), libc::MNT_DETACH)).map(drop)
    }
}
