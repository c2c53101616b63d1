//! Landlock: which files a process and its descendants may use.

use super::ffi::{check, own};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::ptr;

// The kernel's `LANDLOCK_ACCESS_FS_*` rights.
const EXECUTE: u64 = 1 << 0;
const WRITE_FILE: u64 = 1 << 1;
const READ_FILE: u64 = 1 << 2;
const READ_DIR: u64 = 1 << 3;
const TRUNCATE: u64 = 1 << 14;
const IOCTL_DEV: u64 = 1 << 15;
/// Connecting to a socket file that was made outside the sandbox.
const RESOLVE_UNIX: u64 = 1 << 16;

/// The first fourteen: the four above, and making, removing and moving each kind of file.
const RIGHTS_OF_ABI_2: u64 = (1 << 14) - 1;
/// The kernel refuses a rule that gives any other right to what is not a folder.
const RIGHTS_OF_A_FILE: u64 = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV;

// The kernel's `LANDLOCK_SCOPE_*`: what may not reach outside the sandbox.
const SCOPE_ABSTRACT_SOCKETS: u64 = 1 << 0;
const SCOPE_SIGNALS: u64 = 1 << 1;

// The first ABI version that has each.
const TRUNCATE_SINCE: u32 = 3;
const IOCTL_DEV_SINCE: u32 = 5;
const SCOPES_SINCE: u32 = 6;
const RESOLVE_UNIX_SINCE: u32 = 9;

const NO_FLAGS: u32 = 0;
const ASK_FOR_VERSION: u32 = 1;
const RULE_PATH_BENEATH: u32 = 1;

/// The kernel's `landlock_ruleset_attr`. What is handled is forbidden unless a rule allows it.
#[repr(C)]
struct RulesetAttributes {
    handled_file_rights: u64,
    handled_network_rights: u64,
    scopes: u64,
}

/// The kernel's `landlock_path_beneath_attr`.
#[repr(C, packed)]
struct PathBeneath {
    allowed_rights: u64,
    parent: RawFd,
}

/// What may be done at a path and below it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Access {
    /// See the names in folders.
    List,
    /// Also read and run files.
    Read,
    /// Everything, except to connect to a socket that was made outside.
    Write,
}

/// The kernel's Landlock ABI version, or 0 if it has none.
pub(crate) fn abi() -> u32 {
    // SAFETY: with the version flag, the call takes a null pointer and makes nothing.
    let version = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            ptr::null::<RulesetAttributes>(),
            0usize,
            ASK_FOR_VERSION,
        )
    };
    u32::try_from(version).unwrap_or(0)
}

/// Forbids all that an ABI can forbid of files, of signals and of Unix sockets made outside.
pub(crate) struct Ruleset {
    fd: OwnedFd,
    handled_rights: u64,
}

impl Ruleset {
    /// `abi` is at least 2: the first version forbids every rename between folders.
    pub(crate) fn new(abi: u32) -> io::Result<Self> {
        let attributes = RulesetAttributes {
            handled_file_rights: file_rights_of(abi),
            // Landlock tells ports apart but not addresses, so it cannot keep a network private.
            handled_network_rights: 0,
            scopes: scopes_of(abi),
        };

        // SAFETY: `attributes` has the kernel's layout, and the descriptor is new.
        let fd = unsafe {
            own(libc::syscall(
                libc::SYS_landlock_create_ruleset,
                &attributes,
                size_of_val(&attributes),
                NO_FLAGS,
            ))
        }?;
        Ok(Self {
            fd,
            handled_rights: attributes.handled_file_rights,
        })
    }

    /// Allows access to a file, or to everything below a folder.
    pub(crate) fn allow(&self, place: &File, access: Access) -> io::Result<()> {
        let mut allowed_rights = match access {
            Access::List => READ_DIR,
            Access::Read => EXECUTE | READ_FILE | READ_DIR,
            Access::Write => self.handled_rights & !RESOLVE_UNIX,
        };
        if !place.metadata()?.is_dir() {
            allowed_rights &= RIGHTS_OF_A_FILE;
        }

        let rule = PathBeneath {
            allowed_rights,
            parent: place.as_raw_fd(),
        };
        // SAFETY: for this type of rule the kernel reads one structure, whose layout `rule` has.
        check(unsafe {
            libc::syscall(
                libc::SYS_landlock_add_rule,
                self.fd.as_raw_fd(),
                RULE_PATH_BENEATH,
                &rule,
                NO_FLAGS,
            )
        })?;
        Ok(())
    }

    /// Binds this process and its future descendants, for good.
    pub(crate) fn enforce(self) -> io::Result<()> {
        let ruleset = self.fd.as_raw_fd();
        // SAFETY: the call takes integers.
        check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset, NO_FLAGS) })?;
        Ok(())
    }
}

fn file_rights_of(abi: u32) -> u64 {
    let mut rights = RIGHTS_OF_ABI_2;
    if abi >= TRUNCATE_SINCE {
        rights |= TRUNCATE;
    }
    if abi >= IOCTL_DEV_SINCE {
        rights |= IOCTL_DEV;
    }
    if abi >= RESOLVE_UNIX_SINCE {
        rights |= RESOLVE_UNIX;
    }
    rights
}

fn scopes_of(abi: u32) -> u64 {
    if abi < SCOPES_SINCE {
        return 0;
    }
    SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_abi_forbids_all_that_it_knows_and_nothing_newer() {
        let expected = [
            (2, 0x3fff, 0),
            (3, 0x7fff, 0),
            (4, 0x7fff, 0),
            (5, 0xffff, 0),
            (6, 0xffff, 3),
            (8, 0xffff, 3),
            (9, 0x1ffff, 3),
        ];
        for (abi, rights, scopes) in expected {
            assert_eq!(file_rights_of(abi), rights, "ABI {abi}");
            assert_eq!(scopes_of(abi), scopes, "ABI {abi}");
        }
    }
}
