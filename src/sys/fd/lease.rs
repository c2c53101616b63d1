//! Asks the kernel whether anyone else has a file open.

use crate::sys::ffi::check;
use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// The `libc` crate lacks it. It is the same on x86-64 and on arm64.
const F_SETSIG: c_int = 10;

/// Whether the file is open, or mapped, other than through this descriptor and its copies. A
/// descriptor made with `O_PATH` does not count. It fails where the file system has no leases.
pub(crate) fn is_open_elsewhere(file: &File) -> io::Result<bool> {
    // If someone opens the file while we hold the lease, we get a signal. The usual SIGIO would
    // end the process, and this one is ignored unless it has a handler.
    control(file, F_SETSIG, libc::SIGURG)?;

    match control(file, libc::F_SETLEASE, libc::F_WRLCK) {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(true),
        Err(error) => return Err(error),
    }

    control(file, libc::F_SETLEASE, libc::F_UNLCK)?;
    Ok(false)
}

fn control(file: &File, command: c_int, argument: c_int) -> io::Result<()> {
    // SAFETY: each command that this file uses takes an integer.
    check(unsafe { libc::fcntl(file.as_raw_fd(), command, argument) })?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use tempfile::NamedTempFile;

    #[test]
    fn another_reader_is_noticed_and_no_lease_is_left() {
        let file = NamedTempFile::new().unwrap();
        assert!(!is_open_elsewhere(file.as_file()).unwrap());

        let _reader = File::open(file.path()).unwrap();
        assert!(is_open_elsewhere(file.as_file()).unwrap());
    }
}
