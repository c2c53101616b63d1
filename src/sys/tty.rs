//! A terminal's settings: its modes, its size, and who has its foreground.

use super::ffi::{check, retry};
use std::io;
use std::mem;
use std::os::fd::{AsFd, AsRawFd};

/// How a terminal treats what is typed and printed.
#[derive(Clone, Copy)]
pub(crate) struct Modes(libc::termios);

impl Modes {
    pub(crate) fn of(terminal: &impl AsFd) -> io::Result<Self> {
        // SAFETY: all zeroes is a valid termios, and tcgetattr writes one.
        unsafe {
            let mut modes = mem::zeroed();
            check(libc::tcgetattr(terminal.as_fd().as_raw_fd(), &mut modes))?;
            Ok(Self(modes))
        }
    }

    /// Every byte passes at once and unchanged, in both directions. Ctrl-C is a byte too.
    pub(crate) fn raw(mut self) -> Self {
        // SAFETY: cfmakeraw changes one termios.
        unsafe { libc::cfmakeraw(&mut self.0) };
        self
    }

    /// No key sends a signal, and `key` ends a line as Enter does.
    pub(crate) fn with_line_end_for_signals(mut self, key: u8) -> Self {
        self.0.c_lflag &= !libc::ISIG;
        self.0.c_cc[libc::VEOL] = key;
        self
    }

    /// It does not wait for output to drain, which might never happen.
    pub(crate) fn put_on(&self, terminal: &impl AsFd) -> io::Result<()> {
        let terminal = terminal.as_fd().as_raw_fd();
        // SAFETY: tcsetattr reads one termios.
        retry(|| unsafe { libc::tcsetattr(terminal, libc::TCSANOW, &self.0) })?;
        Ok(())
    }
}

fn window_of(terminal: &impl AsFd) -> io::Result<libc::winsize> {
    let terminal = terminal.as_fd().as_raw_fd();
    // SAFETY: all zeroes is a valid winsize, and the call writes one.
    unsafe {
        let mut size: libc::winsize = mem::zeroed();
        check(libc::ioctl(terminal, libc::TIOCGWINSZ, &mut size))?;
        Ok(size)
    }
}

/// Its columns and its rows. `None` if it is no terminal, or does not know them.
pub(crate) fn size(terminal: &impl AsFd) -> Option<(usize, usize)> {
    let size = window_of(terminal).ok()?;
    (size.ws_col > 0 && size.ws_row > 0).then_some((size.ws_col.into(), size.ws_row.into()))
}

/// If that changes the size of `to`, the kernel sends SIGWINCH to its foreground.
pub(crate) fn copy_size(from: &impl AsFd, to: &impl AsFd) -> io::Result<()> {
    let size = window_of(from)?;
    // SAFETY: the call reads one winsize.
    check(unsafe { libc::ioctl(to.as_fd().as_raw_fd(), libc::TIOCSWINSZ, &size) })?;
    Ok(())
}

/// Whether this is our controlling terminal, and another job has its foreground.
pub(crate) fn is_in_background(terminal: &impl AsFd) -> bool {
    // SAFETY: both take integers or nothing.
    let (foreground, own_group) = unsafe {
        (
            libc::tcgetpgrp(terminal.as_fd().as_raw_fd()),
            libc::getpgrp(),
        )
    };
    foreground > 0 && foreground != own_group
}

/// Continues whatever is stopped in our own process group.
pub(crate) fn continue_own_job() {
    // SAFETY: kill takes integers.
    unsafe { libc::kill(0, libc::SIGCONT) };
}
