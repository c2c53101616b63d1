//! Landlock: which files a process and its descendants may use.

use super::{check, own};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

const EXECUTE: u64 = 1 << 0;
const WRITE_FILE: u64 = 1 << 1;
const READ_FILE: u64 = 1 << 2;
const READ_DIR: u64 = 1 << 3;
const TRUNCATE: u64 = 1 << 14;
const IOCTL_DEV: u64 = 1 << 15;
const RESOLVE_UNIX: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Access {
    List,
    Read,
    Write,
}

/// The kernel's Landlock ABI version, or 0 if it has none.
pub(crate) fn abi() -> u32 {
    // SAFETY: with the version flag, the call takes a null pointer and makes nothing.
    check(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) })
        .map_or(0, |abi| abi as u32)
}

/// Forbids all that an ABI can forbid of files, of signals and of Unix sockets made outside.
pub(crate) struct Ruleset {
    fd: OwnedFd,
    handled: u64,
}

impl Ruleset {
    /// `abi` is at least 2: the first version forbids every rename between folders.
    pub(crate) fn new(abi: u32) -> io::Result<Self> {
        let since = |version, bits| if abi >= version { bits } else { 0 };
        let handled =
            (TRUNCATE - 1) | since(3, TRUNCATE) | since(5, IOCTL_DEV) | since(9, RESOLVE_UNIX);
        const ABSTRACT_SOCKETS_AND_SIGNALS: u64 = 0b11;
        let attributes = [handled, 0, since(6, ABSTRACT_SOCKETS_AND_SIGNALS)];
        // SAFETY: `attributes` has the layout of `landlock_ruleset_attr`, and the descriptor is new.
        let fd = unsafe {
            own(libc::syscall(
                libc::SYS_landlock_create_ruleset,
                &attributes,
                size_of_val(&attributes),
                0u32,
            ))
        }?;
        Ok(Self { fd, handled })
    }

    /// Allows access to a file, or to everything below a folder.
    pub(crate) fn allow(&self, place: &File, access: Access) -> io::Result<()> {
        #[repr(C, packed)]
        struct PathBeneath(u64, i32);
        let mut bits = match access {
            Access::List => READ_DIR,
            Access::Read => EXECUTE | READ_FILE | READ_DIR,
            Access::Write => self.handled & !RESOLVE_UNIX,
        };
        if !place.metadata()?.is_dir() {
            bits &= EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV;
        }
        let rule = PathBeneath(bits, place.as_raw_fd());
        // SAFETY: rule type 1 reads a `landlock_path_beneath_attr`, whose layout `rule` has.
        check(unsafe {
            libc::syscall(
                libc::SYS_landlock_add_rule,
                self.fd.as_raw_fd(),
                1,
                &rule,
                0u32,
            )
        })
        .map(drop)
    }

    pub(crate) fn enforce(self) -> io::Result<()> {
        // SAFETY: the call takes integers.
        check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.fd.as_raw_fd(), 0u32) })
            .map(drop)
    }
}
