//! The start of a process: running code before `main`, and taking what was inherited.

use super::fd::{Stdio, replace_stdio};
use super::ffi::check;
#[cfg(feature = "cli")]
use super::ffi::own;
use std::io;
use std::os::fd::{AsFd, OwnedFd, RawFd};

const FIRST_AFTER_STDIO: RawFd = 3;

/// Defines a static that makes the loader call `$function` before `main`.
///
/// This lets a second copy of the embedding program be the warden.
#[cfg(not(feature = "external-helper"))]
macro_rules! before_main {
    ($name:ident, $function:ident) => {
        // SAFETY: `.init_array` holds `extern "C"` function pointers, and this is one.
        #[allow(unsafe_code)]
        #[used]
        #[unsafe(link_section = ".init_array")]
        static $name: extern "C" fn() = $function;
    };
}
#[cfg(not(feature = "external-helper"))]
pub(crate) use before_main;

/// Whether this program gained rights when it was executed, so that its environment is untrusted.
pub(crate) fn is_privileged_exec() -> bool {
    // SAFETY: getauxval reads the process's auxiliary vector and takes no pointer.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// Closes every descriptor above stderr. For a new process, in which nothing owns one yet.
pub(crate) fn close_inherited() -> io::Result<()> {
    // SAFETY: the warden calls it before it opens anything, and never returns to the program that
    // it has taken over, so no owner of these will use them again.
    check(unsafe { libc::syscall(libc::SYS_close_range, FIRST_AFTER_STDIO, u32::MAX, 0) })?;
    Ok(())
}

/// Takes descriptor 3, where systemd puts a socket. Call it once, before opening anything.
#[cfg(feature = "cli")]
pub(crate) fn take_activation_socket() -> io::Result<OwnedFd> {
    // SAFETY: fcntl takes integers, and fails unless the descriptor is open.
    check(unsafe { libc::fcntl(FIRST_AFTER_STDIO, libc::F_SETFD, libc::FD_CLOEXEC) })?;
    // SAFETY: it is open and we have opened nothing yet, so it was inherited and has no owner.
    unsafe { own(FIRST_AFTER_STDIO) }
}

/// Moves stdin to a descriptor of its own, and leaves a copy of stdout (`/dev/null`) in its place.
pub(crate) fn take_stdin() -> io::Result<OwnedFd> {
    let taken = io::stdin().as_fd().try_clone_to_owned()?;
    replace_stdio(Stdio::In, io::stdout().as_fd())?;
    Ok(taken)
}
