//! Byte streams: pipes, terminals and the standard three.

use crate::sys::ffi::{check, retry};
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};

/// A standard stream, by the number of its descriptor.
#[derive(Clone, Copy)]
pub(crate) enum Stdio {
    In = 0,
    Out = 1,
    Err = 2,
}

/// Makes a standard stream a copy of `with`.
pub(crate) fn replace_stdio(stream: Stdio, with: BorrowedFd) -> io::Result<()> {
    // SAFETY: dup2 takes integers, and no `OwnedFd` of ours holds a number below 3.
    retry(|| unsafe { libc::dup2(with.as_raw_fd(), stream as RawFd) })?;
    Ok(())
}

/// A pipe whose reading end never blocks.
///
/// A poll is no promise of input: a command can open its own stdout for reading, and take the
/// bytes back.
pub(crate) fn pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    // SAFETY: fcntl takes integers.
    check(unsafe { libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) })?;
    Ok((reader, writer))
}

/// How many bytes can be read from a pipe now.
pub(crate) fn unread(fd: &impl AsFd) -> io::Result<usize> {
    let mut count: libc::c_int = 0;
    // SAFETY: FIONREAD writes one int.
    check(unsafe { libc::ioctl(fd.as_fd().as_raw_fd(), libc::FIONREAD, &mut count) })?;
    Ok(count as usize)
}

/// Discards what has been typed on a terminal and not read, an unfinished line included.
#[cfg(feature = "cli")]
pub(crate) fn discard_typed(terminal: &impl AsFd) -> io::Result<()> {
    // It is then meant for another job.
    if crate::sys::tty::is_in_background(terminal) {
        return Ok(());
    }

    // SAFETY: tcflush takes integers.
    check(unsafe { libc::tcflush(terminal.as_fd().as_raw_fd(), libc::TCIFLUSH) })?;
    Ok(())
}
