//! Signals as a descriptor to poll. There is no handler anywhere.
//!
//! These are raw system calls, because the C library keeps signals 32 and 33 for itself.

use super::ffi::{check, own};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::ptr;

#[cfg(feature = "cli")]
pub(crate) use libc::{
    SIGALRM, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2, SIGWINCH, SIGXFSZ,
};
pub(crate) use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM};

/// The kernel's signal set, which is one word on both of our architectures.
type SignalSet = u64;
/// The kernel's `sigaction`: a handler, flags, a restorer and a mask.
type SignalAction = [u64; 4];

const LAST_SIGNAL: i32 = 64;
const DEFAULT_ACTION: SignalAction = [0; 4];
const NEW_DESCRIPTOR: RawFd = -1;

fn set_of(signals: &[i32]) -> SignalSet {
    let mut set = 0;
    for signal in signals {
        set |= 1 << (signal - 1);
    }
    set
}

/// Blocks exactly these signals, in this thread and in those that it starts.
pub(crate) fn block_only(signals: &[i32]) -> io::Result<()> {
    let set = set_of(signals);
    // SAFETY: the kernel reads one set, and the old one is not asked for.
    check(unsafe {
        libc::syscall(
            libc::SYS_rt_sigprocmask,
            libc::SIG_SETMASK,
            &set,
            ptr::null_mut::<SignalSet>(),
            size_of::<SignalSet>(),
        )
    })?;
    Ok(())
}

/// Gives every signal its default action, the two that the C library will not touch included.
pub(crate) fn reset_all() {
    for signal in 1..=LAST_SIGNAL {
        // SAFETY: the kernel reads one action, and the old one is not asked for. For SIGKILL and
        // SIGSTOP the call just fails.
        unsafe {
            libc::syscall(
                libc::SYS_rt_sigaction,
                signal,
                &DEFAULT_ACTION,
                ptr::null_mut::<SignalAction>(),
                size_of::<SignalSet>(),
            )
        };
    }
}

/// Receives signals that are blocked. It is readable while one is pending.
pub(crate) struct Signals(File);

impl Signals {
    pub(crate) fn new(signals: &[i32]) -> io::Result<Self> {
        let set = set_of(signals);
        // SAFETY: the kernel reads one set and returns a new descriptor.
        let fd = unsafe {
            own(libc::syscall(
                libc::SYS_signalfd4,
                NEW_DESCRIPTOR,
                &set,
                size_of::<SignalSet>(),
                libc::SFD_CLOEXEC | libc::SFD_NONBLOCK,
            ))
        }?;
        Ok(Self(fd.into()))
    }

    /// The next pending signal, without waiting.
    pub(crate) fn take(&self) -> Option<i32> {
        let mut info = [0; size_of::<libc::signalfd_siginfo>()];
        (&self.0).read_exact(&mut info).ok()?;

        // The signal's number is the first field.
        let number = info.first_chunk()?;
        Some(i32::from_ne_bytes(*number))
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
