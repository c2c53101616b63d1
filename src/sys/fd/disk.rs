//! What a file system keeps besides a file's bytes: attributes, holes, times and locks.

use crate::sys::ffi::{c_string, check, retry};
use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::ptr;

/// No attribute that we read is longer.
const MAX_ATTRIBUTE_BYTES: usize = 64;
/// The kernel's bound on any attribute, and on a file's list of their names.
const KERNELS_MAX_ATTRIBUTE_BYTES: usize = 1 << 16;

/// The value of an extended attribute, if the file has it.
pub(crate) fn attribute(file: &File, name: &CStr) -> io::Result<Option<Vec<u8>>> {
    let mut value = [0u8; MAX_ATTRIBUTE_BYTES];
    // SAFETY: `name` is a C string, and the kernel writes no more than the buffer's length.
    let length = check(unsafe {
        let buffer = value.as_mut_ptr().cast();
        libc::fgetxattr(file.as_raw_fd(), name.as_ptr(), buffer, value.len())
    });

    match length {
        Ok(length) => Ok(Some(value[..length as usize].to_vec())),
        Err(error) if error.raw_os_error() == Some(libc::ENODATA) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Copies the user's extended attributes and the access control lists.
pub(crate) fn copy_attributes(from: &File, to: &File) -> io::Result<()> {
    let from = from.as_raw_fd();
    let mut names = vec![0u8; KERNELS_MAX_ATTRIBUTE_BYTES];
    // SAFETY: the kernel writes no more than the buffer's length.
    let length = check(unsafe { libc::flistxattr(from, names.as_mut_ptr().cast(), names.len()) })?;

    for name in names[..length as usize].split_inclusive(|&byte| byte == 0) {
        if !name.starts_with(b"user.") && !name.starts_with(b"system.posix_acl_") {
            continue;
        }
        let name = CStr::from_bytes_with_nul(name).map_err(io::Error::other)?;

        let mut value = vec![0u8; KERNELS_MAX_ATTRIBUTE_BYTES];
        let buffer = value.as_mut_ptr().cast();
        // SAFETY: `name` is a C string, and the kernel writes no more than the buffer's length.
        let size = check(unsafe { libc::fgetxattr(from, name.as_ptr(), buffer, value.len()) })?;
        // SAFETY: the kernel reads as much of the buffer as it has just written.
        check(unsafe { libc::fsetxattr(to.as_raw_fd(), name.as_ptr(), buffer, size as _, 0) })?;
    }
    Ok(())
}

/// The first offset from `offset` on that is in no hole. It is `None` if only a hole is left.
pub(crate) fn next_data(file: &File, offset: u64) -> io::Result<Option<u64>> {
    // SAFETY: lseek takes integers.
    let found = check(unsafe { libc::lseek(file.as_raw_fd(), offset as _, libc::SEEK_DATA) });

    match found {
        Ok(found) => Ok(Some(found as u64)),
        Err(error) => match error.raw_os_error() {
            Some(libc::ENXIO) => Ok(None),
            // The file system does not know of holes.
            Some(libc::EINVAL) => Ok(Some(offset)),
            _ => Err(error),
        },
    }
}

/// Sets a file's times by the clock that the file system uses, which lags behind ours.
pub(crate) fn touch(file: &File) -> io::Result<()> {
    // SAFETY: a null pointer stands for the present time.
    check(unsafe { libc::futimens(file.as_raw_fd(), ptr::null()) })?;
    Ok(())
}

/// Sets the time of last access to what it is. A link at the end is not followed.
pub(crate) fn set_access_time_again(path: &Path) -> io::Result<()> {
    let facts = path.symlink_metadata()?;
    let accessed = libc::timespec {
        tv_sec: facts.atime(),
        tv_nsec: facts.atime_nsec(),
    };
    let modified = libc::timespec {
        tv_sec: 0,
        tv_nsec: libc::UTIME_OMIT,
    };

    let path = c_string(path)?;
    let times = [accessed, modified];
    let flags = libc::AT_SYMLINK_NOFOLLOW;
    // SAFETY: `path` is a C string, and the kernel reads two times.
    check(unsafe { libc::utimensat(libc::AT_FDCWD, path.as_ptr(), times.as_ptr(), flags) })?;
    Ok(())
}

/// Waits for a lock that is this process's own, even on a descriptor that it shares with forks.
pub(crate) fn lock_until_exit(file: &File) -> io::Result<()> {
    // SAFETY: lockf takes integers.
    retry(|| unsafe { libc::lockf(file.as_raw_fd(), libc::F_LOCK, 0) })?;
    Ok(())
}
