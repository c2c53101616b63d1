//! Two ways to get a `File` that `std` lacks: in memory, and without waiting.

use crate::sys::ffi::own;
use crate::sys::rights::{self, Resource, THIS_PROCESS};
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

/// A nameless file in memory that holds `content`, positioned at its start.
pub(crate) fn memory_file(content: &[u8]) -> io::Result<File> {
    check_file_size_limit(content.len() as u64)?;

    let name = c"agent-socket";
    // SAFETY: the name is a C string, and the call returns a new descriptor.
    let fd = unsafe { own(libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC)) }?;

    let file = File::from(fd);
    file.write_all_at(content, 0)?;
    Ok(file)
}

/// The limit binds files in memory too, and a write past it brings a signal that kills.
fn check_file_size_limit(bytes: u64) -> io::Result<()> {
    let most = rights::limit(THIS_PROCESS, Resource::FileSize)?.soft;
    if bytes <= most {
        return Ok(());
    }

    let cause = format!(
        "the limit on the size of files (ulimit -f) is {most} bytes, \
         and agent-socket needs a file in memory of {bytes}"
    );
    Err(io::Error::new(io::ErrorKind::FileTooLarge, cause))
}

/// Opens a file for reading. It returns at once even for a FIFO that has no writer.
pub(crate) fn open_without_waiting(path: &Path) -> io::Result<File> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    File::options().read(true).custom_flags(flags).open(path)
}
