//! Running code before `main`, which lets a second copy of the embedding program be the warden.

use std::os::fd::OwnedFd;

/// Defines a static that makes the loader call `$function` before `main`.
macro_rules! before_main {
    ($name:ident, $function:ident) => {
        // SAFETY: `.init_array` holds `extern "C"` function pointers, and this is one.
        #[allow(unsafe_code)]
        #[used]
        #[unsafe(link_section = ".init_array")]
        static $name: extern "C" fn() = $function;
    };
}
pub(crate) use before_main;

/// Whether this program gained rights when it was executed, so that its environment is untrusted.
pub(crate) fn is_privileged_exec() -> bool {
    // SAFETY: getauxval reads the process's auxiliary vector and takes no pointer.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// Closes every descriptor above stderr. For a new process, in which nothing owns one yet.
pub(crate) fn close_inherited() -> std::io::Result<()> {
    // SAFETY: called before `main` and before we open anything, and `main` never runs.
    super::check(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) }).map(drop)
}

/// Takes descriptor 3, where systemd puts a socket. Call it once, before opening anything.
#[cfg(feature = "cli")]
pub(crate) fn take_activation_socket() -> std::io::Result<OwnedFd> {
    // SAFETY: fcntl takes integers, and fails unless 3 is open.
    super::check(unsafe { libc::fcntl(3, libc::F_SETFD, libc::FD_CLOEXEC) })?;
    // SAFETY: it is open and we have opened nothing yet, so it was inherited and has no owner.
    unsafe { super::own(3) }
}

/// Moves stdin to a descriptor of its own, and leaves a copy of stdout (`/dev/null`) in its place.
pub(crate) fn take_stdin() -> std::io::Result<OwnedFd> {
    use std::os::fd::AsFd;
    let taken = std::io::stdin().as_fd().try_clone_to_owned()?;
    super::fd::replace_stdio(0, std::io::stdout().as_fd())?;
    Ok(taken)
}
