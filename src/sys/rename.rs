//! A rename as a process has asked for it, and the calls that make one on its behalf.

use super::ffi::{c_string, check};
use super::pid::Pid;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::OpenOptionsExt;

/// `renameat`, which not every version of `libc` names on aarch64.
#[cfg(target_arch = "aarch64")]
const SYS_RENAMEAT: i64 = 38;
#[cfg(target_arch = "x86_64")]
const SYS_RENAMEAT: i64 = libc::SYS_renameat;

/// Every system call that renames. aarch64 has no plain `rename`.
pub(super) const CALLS: &[i64] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
    SYS_RENAMEAT,
    libc::SYS_renameat2,
];

/// With the NUL at its end.
const MAX_PATH_BYTES: usize = libc::PATH_MAX as usize;

/// The flags of `renameat2`.
#[derive(Clone, Copy)]
pub(crate) struct Flags(u32);

impl Flags {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const NO_REPLACE: Self = Self(libc::RENAME_NOREPLACE);

    pub(crate) fn exchanges(self) -> bool {
        self.0 & libc::RENAME_EXCHANGE != 0
    }
}

/// The arguments of any of the [`CALLS`].
#[derive(Clone, Copy)]
pub(crate) struct Rename {
    pub(crate) from: PathArgument,
    pub(crate) to: PathArgument,
    pub(crate) flags: Flags,
}

/// A path in the caller's memory, and the caller's descriptor at which it starts.
#[derive(Clone, Copy)]
pub(crate) struct PathArgument {
    start: RawFd,
    address: u64,
}

impl Rename {
    /// It is `None` for a call that is no rename.
    pub(super) fn decode(call: i64, arguments: [u64; 6]) -> Option<Self> {
        let [first, second, third, fourth, fifth, _] = arguments;
        // The kernel, too, takes only the low half of a descriptor and of the flags.
        let at = |start: u64, address| PathArgument {
            start: start as RawFd,
            address,
        };

        let (from, to, flags) = match call {
            #[cfg(target_arch = "x86_64")]
            libc::SYS_rename => {
                let current = libc::AT_FDCWD as u64;
                (at(current, first), at(current, second), 0)
            }
            SYS_RENAMEAT => (at(first, second), at(third, fourth), 0),
            libc::SYS_renameat2 => (at(first, second), at(third, fourth), fifth as u32),
            _ => return None,
        };
        Some(Self {
            from,
            to,
            flags: Flags(flags),
        })
    }
}

impl PathArgument {
    /// The path, and a handle on where it starts. It takes the right to trace `caller`.
    pub(crate) fn read(self, caller: Pid) -> io::Result<(File, OsString)> {
        let path = read_string(caller, self.address)?;

        // The kernel does not look at the descriptor of an absolute path.
        let start = if path.starts_with(b"/") {
            "/".into()
        } else if self.start == libc::AT_FDCWD {
            format!("/proc/{caller}/cwd")
        } else {
            format!("/proc/{caller}/fd/{}", self.start)
        };
        let only_a_handle = libc::O_PATH | libc::O_DIRECTORY;
        let mut options = File::options();
        let start = options.read(true).custom_flags(only_a_handle).open(start)?;

        Ok((start, OsString::from_vec(path)))
    }
}

fn read_string(process: Pid, address: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0u8; MAX_PATH_BYTES];
    let ours = libc::iovec {
        iov_base: bytes.as_mut_ptr().cast(),
        iov_len: bytes.len(),
    };
    let theirs = libc::iovec {
        iov_base: address as *mut _,
        iov_len: bytes.len(),
    };
    // SAFETY: the kernel writes no more than our buffer's length, and checks the other address. It
    // stops short at a page that is not mapped.
    let count = check(unsafe { libc::process_vm_readv(process, &ours, 1, &theirs, 1, 0) })?;

    let length = bytes[..count as usize].iter().position(|&byte| byte == 0);
    bytes.truncate(length.ok_or(ErrorKind::InvalidFilename)?);
    Ok(bytes)
}

/// Each side is a folder, and a name in it.
pub(crate) fn rename(from: (&File, &OsStr), to: (&File, &OsStr), flags: Flags) -> io::Result<()> {
    let from_name = c_string(from.1)?;
    let to_name = c_string(to.1)?;

    // SAFETY: both names are C strings.
    check(unsafe {
        libc::syscall(
            libc::SYS_renameat2,
            from.0.as_raw_fd(),
            from_name.as_ptr(),
            to.0.as_raw_fd(),
            to_name.as_ptr(),
            flags.0,
        )
    })?;
    Ok(())
}
