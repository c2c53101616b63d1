//! Namespaces and mounts.

use super::ffi::{c_string, check, own};
use std::ffi::CStr;
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::Path;
use std::ptr::null;
use std::{io, mem};

pub(crate) use libc::{
    CLONE_NEWCGROUP, CLONE_NEWIPC, CLONE_NEWNET, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWUSER,
    CLONE_NEWUTS,
};

const MOUNT_ATTR_RDONLY: u64 = 1;
const ST_RELATIME: libc::c_ulong = 4096;
const OPEN_TREE_CLONE: i32 = 1;
const MOVE_MOUNT_F_EMPTY_PATH: i32 = 4;
const MOVE_MOUNT_T_EMPTY_PATH: i32 = 0x40;
const FSPICK_CLOEXEC: i32 = 1;
const FSPICK_EMPTY_PATH: i32 = 8;
const FSCONFIG_CMD_RECONFIGURE: i32 = 7;

/// The kernel's `mount_attr`.
#[derive(Default)]
#[repr(C)]
struct MountAttributes {
    set: u64,
    clear: u64,
    propagation: u64,
    user_namespace: u64,
}

/// Leaves the namespaces that the `CLONE_NEW*` flags name, for new ones.
pub(crate) fn unshare(namespaces: i32) -> io::Result<()> {
    // SAFETY: unshare takes an integer.
    check(unsafe { libc::unshare(namespaces) })?;
    Ok(())
}

/// Enters a mount namespace, and takes its root as ours.
pub(crate) fn join(mount_namespace: &OwnedFd) -> io::Result<()> {
    // SAFETY: setns takes integers.
    check(unsafe { libc::setns(mount_namespace.as_raw_fd(), CLONE_NEWNS) })?;
    Ok(())
}

/// Stops mounts from spreading between this namespace and the one it was copied from.
pub(crate) fn make_private() -> io::Result<()> {
    let flags = libc::MS_REC | libc::MS_PRIVATE;
    // SAFETY: the target is a C string, and a change of propagation reads no other pointer.
    check(unsafe { libc::mount(null(), c"/".as_ptr(), null(), flags, null()) })?;
    Ok(())
}

/// The kinds of file system that a sandbox makes for itself.
#[derive(Clone, Copy)]
pub(crate) enum FileSystem {
    Devpts,
    Overlay,
    Proc,
    Tmpfs,
}

impl FileSystem {
    fn name(self) -> &'static CStr {
        match self {
            Self::Devpts => c"devpts",
            Self::Overlay => c"overlay",
            Self::Proc => c"proc",
            Self::Tmpfs => c"tmpfs",
        }
    }

    /// Mounts a new one.
    pub(crate) fn mount(self, at: &Path, options: &str) -> io::Result<()> {
        let flags = match self {
            // Terminals are devices.
            Self::Devpts => libc::MS_NOSUID,
            Self::Overlay | Self::Tmpfs => libc::MS_NOSUID | libc::MS_NODEV,
            // In a user namespace, the kernel refuses one whose times differ from the host's.
            Self::Proc => libc::MS_NOSUID | libc::MS_NODEV | access_time_flags(c"/proc")?,
        };
        let name = self.name().as_ptr();
        let at = c_string(at)?;
        let options = c_string(options)?;

        // SAFETY: all four pointers are C strings that outlive the call.
        check(unsafe { libc::mount(name, at.as_ptr(), name, flags, options.as_ptr().cast()) })?;
        Ok(())
    }
}

/// The flags that make a new mount keep access times as the one at `path` does.
fn access_time_flags(path: &CStr) -> io::Result<libc::c_ulong> {
    // SAFETY: all zeroes is a valid statvfs.
    let mut mount: libc::statvfs = unsafe { mem::zeroed() };
    // SAFETY: `path` is a C string, and the call writes one statvfs.
    check(unsafe { libc::statvfs(path.as_ptr(), &mut mount) })?;
    let has = |flag| mount.f_flag & flag != 0;

    let mut flags = if has(libc::ST_NOATIME) {
        libc::MS_NOATIME
    } else if has(ST_RELATIME) {
        libc::MS_RELATIME
    } else {
        libc::MS_STRICTATIME
    };
    if has(libc::ST_NODIRATIME) {
        flags |= libc::MS_NODIRATIME;
    }
    Ok(flags)
}

/// Makes one mount read-only, and not those below it.
pub(crate) fn set_read_only(at: &Path) -> io::Result<()> {
    set_read_only_at(libc::AT_FDCWD, &c_string(at)?, 0)
}

fn set_read_only_at(start: RawFd, path: &CStr, flags: i32) -> io::Result<()> {
    let attributes = MountAttributes {
        set: MOUNT_ATTR_RDONLY,
        ..MountAttributes::default()
    };
    // SAFETY: `path` is a C string, and `attributes` has the layout of `mount_attr`.
    check(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            start,
            path.as_ptr(),
            flags,
            &attributes,
            size_of_val(&attributes),
        )
    })?;
    Ok(())
}

/// A copy of a file, link or folder with the mounts below it, not yet attached anywhere.
pub(crate) struct Tree(OwnedFd);

impl Tree {
    /// A copy that can be written wherever the original can. A link is copied, not followed.
    pub(crate) fn copy(path: &Path) -> io::Result<Self> {
        Self::open(libc::AT_FDCWD, &c_string(path)?, libc::AT_RECURSIVE)
    }

    pub(crate) fn copy_read_only(path: &Path) -> io::Result<Self> {
        Self::copy(path)?.read_only()
    }

    pub(crate) fn copy_of(file: &File) -> io::Result<Self> {
        Self::open(
            file.as_raw_fd(),
            c"",
            libc::AT_EMPTY_PATH | libc::AT_RECURSIVE,
        )
    }

    pub(crate) fn copy_without_mounts_below(file: &File) -> io::Result<Self> {
        Self::open(file.as_raw_fd(), c"", libc::AT_EMPTY_PATH)
    }

    fn open(start: RawFd, path: &CStr, flags: i32) -> io::Result<Self> {
        let flags = flags | OPEN_TREE_CLONE | libc::O_CLOEXEC | libc::AT_SYMLINK_NOFOLLOW;
        // SAFETY: `path` is a C string, and the call returns a new descriptor.
        let tree = unsafe {
            own(libc::syscall(
                libc::SYS_open_tree,
                start,
                path.as_ptr(),
                flags,
            ))
        }?;
        Ok(Self(tree))
    }

    /// Makes every mount in it read-only.
    pub(crate) fn read_only(self) -> io::Result<Self> {
        let whole_tree = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
        set_read_only_at(self.0.as_raw_fd(), c"", whole_tree)?;
        Ok(self)
    }

    /// Mounts it at `at`. A link there is covered, not followed.
    pub(crate) fn attach(self, at: &Path) -> io::Result<()> {
        self.move_to(libc::AT_FDCWD, &c_string(at)?, 0)
    }

    /// Like `attach`, and returns a handle on what is then at `at`.
    pub(crate) fn attach_and_keep(self, at: &Path) -> io::Result<File> {
        self.move_to(libc::AT_FDCWD, &c_string(at)?, 0)?;
        Ok(self.0.into())
    }

    /// Mounts it on this very file, whatever its path leads to by now.
    pub(crate) fn attach_onto(self, file: &File) -> io::Result<()> {
        self.move_to(file.as_raw_fd(), c"", MOVE_MOUNT_T_EMPTY_PATH)
    }

    /// Like `attach_onto`, and returns a handle on what then covers the file.
    pub(crate) fn attach_onto_and_keep(self, file: &File) -> io::Result<File> {
        self.move_to(file.as_raw_fd(), c"", MOVE_MOUNT_T_EMPTY_PATH)?;
        Ok(self.0.into())
    }

    fn move_to(&self, start: RawFd, path: &CStr, flags: i32) -> io::Result<()> {
        // SAFETY: both paths are C strings.
        check(unsafe {
            libc::syscall(
                libc::SYS_move_mount,
                self.0.as_raw_fd(),
                c"".as_ptr(),
                start,
                path.as_ptr(),
                MOVE_MOUNT_F_EMPTY_PATH | flags,
            )
        })?;
        Ok(())
    }
}

/// Remounts the file system that has this top, and changes none of its options. That empties its
/// cache of names, except for those in use.
pub(crate) fn remount(top: &File) -> io::Result<()> {
    let flags = FSPICK_CLOEXEC | FSPICK_EMPTY_PATH;
    // SAFETY: the path is a C string, and the call returns a new descriptor.
    let settings = unsafe {
        own(libc::syscall(
            libc::SYS_fspick,
            top.as_raw_fd(),
            c"".as_ptr(),
            flags,
        ))
    }?;

    let nothing = null::<libc::c_char>();
    // SAFETY: this command takes no key and no value.
    check(unsafe {
        libc::syscall(
            libc::SYS_fsconfig,
            settings.as_raw_fd(),
            FSCONFIG_CMD_RECONFIGURE,
            nothing,
            nothing,
            0,
        )
    })?;
    Ok(())
}

/// Removes the topmost mount at `at`, with those below it. A link there is not followed.
pub(crate) fn detach(at: &Path) -> io::Result<()> {
    let at = c_string(at)?;
    // SAFETY: the pointer is a C string.
    check(unsafe { libc::umount2(at.as_ptr(), libc::MNT_DETACH | libc::UMOUNT_NOFOLLOW) })?;
    Ok(())
}

/// Makes the current folder the root, and lets go of the old root.
pub(crate) fn pivot_here() -> io::Result<()> {
    let here = c".".as_ptr();

    // Given the same folder twice, the kernel stacks the old root on top of the new one.
    // SAFETY: both pointers are C strings.
    check(unsafe { libc::syscall(libc::SYS_pivot_root, here, here) })?;

    // SAFETY: the pointer is a C string.
    check(unsafe { libc::umount2(here, libc::MNT_DETACH) })?;
    Ok(())
}
