//! Signals as a descriptor to poll. There is no handler anywhere.

use super::{check, own};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};

pub(crate) use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM};
#[cfg(feature = "cli")]
pub(crate) use libc::{SIGQUIT, SIGTTIN, SIGXFSZ};

/// The kernel's signal set, which is one word on both of our architectures.
fn set_of(signals: &[i32]) -> u64 {
    signals
        .iter()
        .fold(0, |set, signal| set | 1 << (signal - 1))
}

/// Blocks exactly these signals, in this thread and in those that it starts.
pub(crate) fn block_only(signals: &[i32]) -> io::Result<()> {
    // SAFETY: the kernel reads eight bytes of the set, and the old one is not asked for.
    check(unsafe {
        libc::syscall(
            libc::SYS_rt_sigprocmask,
            libc::SIG_SETMASK,
            &set_of(signals),
            0usize,
            8usize,
        )
    })
    .map(drop)
}

/// Gives every signal its default action, the two that the C library will not touch included.
pub(crate) fn reset_all() {
    for signal in 1..=64 {
        // SAFETY: four zero words are a kernel sigaction for SIG_DFL. SIGKILL and SIGSTOP just fail.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, &[0u64; 4], 0usize, 8usize) };
    }
}

/// Receives signals that are blocked.
pub(crate) struct Signals(File);

impl Signals {
    pub(crate) fn new(signals: &[i32]) -> io::Result<Self> {
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        // SAFETY: the kernel reads eight bytes of the set and returns a new descriptor.
        Ok(Self(
            unsafe {
                own(libc::syscall(
                    libc::SYS_signalfd4,
                    -1,
                    &set_of(signals),
                    8usize,
                    flags,
                ))
            }?
            .into(),
        ))
    }

    /// The next pending signal, without waiting.
    pub(crate) fn take(&self) -> Option<i32> {
        let mut info = [0; size_of::<libc::signalfd_siginfo>()];
        (&self.0).read_exact(&mut info).ok()?;
        info.first_chunk().copied().map(i32::from_ne_bytes)
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
