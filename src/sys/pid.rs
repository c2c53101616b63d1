//! The number of a process.

/// A process id, as the caller's own pid namespace counts them.
pub(crate) type Pid = libc::pid_t;
