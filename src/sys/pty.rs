//! A new terminal. Programs use its *slave*, and its *master* stands for the keyboard and screen.

use super::ffi::{check, own};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

/// Makes a terminal in the `/dev/pts` that this process sees. Its master never blocks.
pub(crate) fn open_master() -> io::Result<File> {
    let master = File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK)
        .open("/dev/ptmx")?;

    // SAFETY: unlockpt takes an integer.
    check(unsafe { libc::unlockpt(master.as_raw_fd()) })?;
    Ok(master)
}

/// Opens a master's own slave, by no path. It fails for anything that is not a master.
pub(crate) fn open_slave(master: &impl AsFd) -> io::Result<OwnedFd> {
    let master = master.as_fd().as_raw_fd();
    let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: TIOCGPTPEER takes an integer and returns a new descriptor.
    unsafe { own(libc::ioctl(master, libc::TIOCGPTPEER, flags)) }
}

/// Makes a slave the controlling terminal of the session that this process leads.
pub(crate) fn take_control(slave: &impl AsFd) -> io::Result<()> {
    const ONLY_IF_FREE: libc::c_int = 0;
    // SAFETY: TIOCSCTTY takes an integer.
    check(unsafe { libc::ioctl(slave.as_fd().as_raw_fd(), libc::TIOCSCTTY, ONLY_IF_FREE) })?;
    Ok(())
}
