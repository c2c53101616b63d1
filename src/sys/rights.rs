//! What a process may do: its user, capabilities and resource limits.

use super::check;
use super::process::Pid;
use serde::{Deserialize, Serialize};
use std::io;

pub(crate) fn uid() -> u32 {
    // SAFETY: geteuid takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

pub(crate) fn gid() -> u32 {
    // SAFETY: getegid takes nothing and cannot fail.
    unsafe { libc::getegid() }
}

/// Only for options whose argument is an integer.
pub(super) fn prctl(option: i32, value: u64) -> io::Result<()> {
    // SAFETY: every caller, all of them in `sys`, names an option that takes no pointer.
    check(unsafe { libc::prctl(option, value, 0u64, 0u64, 0u64) }).map(drop)
}

/// Keeps other processes of the same user out of this one's memory and descriptors.
pub(crate) fn forbid_tracing() -> io::Result<()> {
    prctl(libc::PR_SET_DUMPABLE, 0)
}

/// Gives up every capability, and the means to gain one by running a program.
pub(crate) fn drop_all() -> io::Result<()> {
    prctl(libc::PR_SET_NO_NEW_PRIVS, 1)?;
    // This ends at the last capability, or at once for a user with none, whom the line above binds.
    let _ = (0..64).try_for_each(|capability| prctl(libc::PR_CAPBSET_DROP, capability));
    const VERSION_3: u32 = 0x2008_0522;
    // SAFETY: capset reads a header of two words, and for this version two sets of three words.
    check(unsafe { libc::syscall(libc::SYS_capset, &mut [VERSION_3, 0], &[0u32; 6]) }).map(drop)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[repr(u32)]
pub(crate) enum Resource {
    Data = libc::RLIMIT_DATA as _,
    FileSize = libc::RLIMIT_FSIZE as _,
    Locks = libc::RLIMIT_LOCKS as _,
    OpenFiles = libc::RLIMIT_NOFILE as _,
    Processes = libc::RLIMIT_NPROC as _,
}

/// The soft and hard limit of a process, which may be a zombie. Pid 0 is this process.
pub(crate) fn limit(pid: Pid, resource: Resource) -> io::Result<[u64; 2]> {
    let mut limit = [0u64; 2];
    // SAFETY: nothing is set, and the kernel writes two words into `limit`.
    check(unsafe {
        libc::syscall(
            libc::SYS_prlimit64,
            pid,
            resource as u32,
            0usize,
            &mut limit,
            0u64,
        )
    })?;
    Ok(limit)
}

/// Sets our soft and hard limit. The kernel ignores `cookie`; a seccomp filter can test it.
pub(crate) fn set_limit(resource: Resource, limit: [u64; 2], cookie: u64) -> io::Result<()> {
    // SAFETY: the kernel reads two words from `limit`, and the old limit is not asked for.
    check(unsafe {
        libc::syscall(
            libc::SYS_prlimit64,
            0,
            resource as u32,
            &limit,
            0usize,
            cookie,
        )
    })
    .map(drop)
}

/// Raises the soft limit on descriptors to the hard one, and returns the limits as they were.
pub(crate) fn raise_open_files() -> io::Result<[u64; 2]> {
    let [soft, hard] = limit(0, Resource::OpenFiles)?;
    set_limit(Resource::OpenFiles, [hard, hard], 0)?;
    Ok([soft, hard])
}
