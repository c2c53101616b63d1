//! What a file system keeps besides a file's bytes: attributes, holes and times.

use crate::sys::ffi::check;
use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr;

/// No attribute that we read is longer.
const MAX_ATTRIBUTE_BYTES: usize = 64;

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

/// Waits until all that was written to the file's file system is on the disk.
pub(crate) fn sync_file_system(file: &File) -> io::Result<()> {
    // SAFETY: syncfs takes an integer.
    check(unsafe { libc::syncfs(file.as_raw_fd()) })?;
    Ok(())
}
