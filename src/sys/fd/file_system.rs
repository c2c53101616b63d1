//! The file system that a file is on: its kind, its mount, and its room.

use crate::sys::ffi::{check, retry};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::{io, mem};

pub(crate) fn is_on_procfs(file: &File) -> io::Result<bool> {
    Ok(file_system_type(file)? == libc::PROC_SUPER_MAGIC as u32)
}

pub(crate) fn is_on_overlayfs(file: &File) -> io::Result<bool> {
    Ok(file_system_type(file)? == libc::OVERLAYFS_SUPER_MAGIC as u32)
}

pub(crate) fn is_on_cgroup_v2(file: &File) -> io::Result<bool> {
    Ok(file_system_type(file)? == libc::CGROUP2_SUPER_MAGIC as u32)
}

/// The C libraries disagree on the type of this number, and of their constants for it.
fn file_system_type(file: &File) -> io::Result<u32> {
    // SAFETY: all zeroes is a valid statfs.
    let mut file_system: libc::statfs = unsafe { mem::zeroed() };
    // SAFETY: fstatfs writes one statfs.
    check(unsafe { libc::fstatfs(file.as_raw_fd(), &mut file_system) })?;
    Ok(file_system.f_type as u32)
}

/// Whether the file cannot be changed through the mount on which it was found.
pub(crate) fn is_read_only(file: &File) -> io::Result<bool> {
    // SAFETY: all zeroes is a valid statvfs.
    let mut mount: libc::statvfs = unsafe { mem::zeroed() };
    // SAFETY: fstatvfs writes one statvfs.
    check(unsafe { libc::fstatvfs(file.as_raw_fd(), &mut mount) })?;
    Ok(mount.f_flag & libc::ST_RDONLY != 0)
}

/// Sets disk space aside past the end of a file, where the file system can.
pub(crate) fn reserve(file: &File, offset: u64, length: u64) -> io::Result<()> {
    let fd = file.as_raw_fd();
    let mode = libc::FALLOC_FL_KEEP_SIZE;
    // SAFETY: fallocate takes integers.
    let reserved = retry(|| unsafe { libc::fallocate(fd, mode, offset as _, length as _) });

    match reserved {
        Ok(_) => Ok(()),
        Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Waits until all that was written to the file's file system is on the disk.
pub(crate) fn sync_file_system(file: &File) -> io::Result<()> {
    // SAFETY: syncfs takes an integer.
    check(unsafe { libc::syncfs(file.as_raw_fd()) })?;
    Ok(())
}
