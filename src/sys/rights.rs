//! What a process may do: its user, capabilities and resource limits.

use super::ffi::{c_string, check};
use super::pid::Pid;
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::sync::OnceLock;
use std::{io, ptr};

/// Stands for the caller where a limit is read or set.
pub(crate) const THIS_PROCESS: Pid = 0;

const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
/// That version has room for this many.
const MAX_CAPABILITIES: u64 = 64;

/// The kernel's `__user_cap_header_struct`.
#[repr(C)]
struct CapabilityHeader {
    version: u32,
    pid: Pid,
}

/// The kernel's `__user_cap_data_struct`, which covers 32 capabilities.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct CapabilitySets {
    effective: u32,
    permitted: u32,
    inheritable: u32,
}

pub(crate) fn uid() -> u32 {
    // SAFETY: geteuid takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

pub(crate) fn gid() -> u32 {
    // SAFETY: getegid takes nothing and cannot fail.
    unsafe { libc::getegid() }
}

/// Whether the file is neither ours nor root's.
#[cfg(feature = "cli")]
pub(crate) fn is_another_users(file: &std::fs::Metadata) -> bool {
    let owner = std::os::unix::fs::MetadataExt::uid(file);
    owner != uid() && owner != 0
}

/// Whether this process may read or enter `path`. Only the kernel's clear refusal counts as no.
pub(crate) fn may_read_or_enter(path: &Path) -> bool {
    let is_denied = |right| {
        let answer = check_access(path, right);
        answer.is_err_and(|error| error.raw_os_error() == Some(libc::EACCES))
    };
    !is_denied(libc::R_OK) || !is_denied(libc::X_OK)
}

fn check_access(path: &Path, right: i32) -> io::Result<()> {
    let path = c_string(path)?;
    // SAFETY: `path` is a C string.
    check(unsafe { libc::faccessat(libc::AT_FDCWD, path.as_ptr(), right, libc::AT_EACCESS) })?;
    Ok(())
}

/// Only for options whose argument is an integer.
pub(super) fn prctl(option: i32, value: u64) -> io::Result<()> {
    // SAFETY: every caller, all of them in `sys`, names an option that takes no pointer.
    check(unsafe { libc::prctl(option, value, 0u64, 0u64, 0u64) })?;
    Ok(())
}

/// Keeps other processes of the same user out of this one's memory and descriptors.
pub(crate) fn forbid_tracing() -> io::Result<()> {
    prctl(libc::PR_SET_DUMPABLE, 0)
}

/// Gives up every capability, and the means to gain one by running a program.
pub(crate) fn drop_all() -> io::Result<()> {
    prctl(libc::PR_SET_NO_NEW_PRIVS, 1)?;

    for capability in 0..MAX_CAPABILITIES {
        // This fails past the kernel's last capability. It also fails at once for a user who has
        // none, and whom the call above keeps from gaining any.
        if prctl(libc::PR_CAPBSET_DROP, capability).is_err() {
            break;
        }
    }

    let mut header = CapabilityHeader {
        version: CAPABILITY_VERSION_3,
        pid: THIS_PROCESS,
    };
    let empty_sets = [CapabilitySets::default(); 2];
    // SAFETY: capset uses one header, and for this version reads two sets.
    check(unsafe { libc::syscall(libc::SYS_capset, &mut header, &empty_sets) })?;
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[repr(u32)]
pub(crate) enum Resource {
    Data = libc::RLIMIT_DATA as _,
    FileSize = libc::RLIMIT_FSIZE as _,
    Locks = libc::RLIMIT_LOCKS as _,
    OpenFiles = libc::RLIMIT_NOFILE as _,
    Processes = libc::RLIMIT_NPROC as _,
    RealTimePriority = libc::RLIMIT_RTPRIO as _,
}

/// The kernel's `rlimit64`. The soft limit binds, and a process may raise it to the hard one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub(crate) struct Limit {
    pub(crate) soft: u64,
    pub(crate) hard: u64,
}

impl Limit {
    /// A limit that cannot be raised.
    pub(crate) fn fixed(value: u64) -> Self {
        Self {
            soft: value,
            hard: value,
        }
    }

    pub(crate) fn at_most(self, most: u64) -> Self {
        Self {
            soft: self.soft.min(most),
            hard: self.hard.min(most),
        }
    }
}

/// A limit of a process, which may be a zombie.
pub(crate) fn limit(pid: Pid, resource: Resource) -> io::Result<Limit> {
    let mut limit = Limit::fixed(0);
    // SAFETY: nothing is set, and the kernel writes one `rlimit64` into `limit`.
    check(unsafe {
        libc::syscall(
            libc::SYS_prlimit64,
            pid,
            resource as u32,
            ptr::null::<Limit>(),
            &mut limit,
            0u64,
        )
    })?;
    Ok(limit)
}

/// Sets a limit of this process.
pub(crate) fn set_limit(resource: Resource, limit: Limit) -> io::Result<()> {
    set_limit_with_cookie(THIS_PROCESS, resource, limit, 0)
}

/// Passes `cookie` as a fifth argument, which the kernel ignores and a seccomp filter can test.
pub(crate) fn set_limit_with_cookie(
    pid: Pid,
    resource: Resource,
    limit: Limit,
    cookie: u64,
) -> io::Result<()> {
    // SAFETY: the kernel reads one `rlimit64` from `limit`, and the old limit is not asked for.
    check(unsafe {
        libc::syscall(
            libc::SYS_prlimit64,
            pid,
            resource as u32,
            &limit,
            ptr::null_mut::<Limit>(),
            cookie,
        )
    })?;
    Ok(())
}

/// The limit on descriptors that this process had before it first raised it.
static OPEN_FILES_AS_GIVEN: OnceLock<Limit> = OnceLock::new();

/// Raises the soft limit on descriptors to the hard one, and returns the limit as it was.
pub(crate) fn raise_open_files() -> io::Result<Limit> {
    let inherited = limit(THIS_PROCESS, Resource::OpenFiles)?;
    set_limit(Resource::OpenFiles, Limit::fixed(inherited.hard))?;
    OPEN_FILES_AS_GIVEN.get_or_init(|| inherited);
    Ok(inherited)
}

/// Takes back from a child what [`raise_open_files`] has done to this process, if anything.
pub(crate) fn unraise_open_files(child: Pid) -> io::Result<()> {
    match OPEN_FILES_AS_GIVEN.get() {
        Some(&given) => set_limit_with_cookie(child, Resource::OpenFiles, given, 0),
        None => Ok(()),
    }
}
