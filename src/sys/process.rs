//! Forking, signalling and reaping processes.

use super::ffi::{check, own, retry};
use super::pid::Pid;
use super::rights::prctl;
use std::ffi::CStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::{fs, io, mem, ptr};

const ANY_CHILD: Pid = -1;

/// Proof that this process has one thread, which makes a fork sound.
#[derive(Clone, Copy)]
pub(crate) struct SingleThreaded(());

/// Which side of a fork this process is.
pub(crate) enum Fork {
    Parent { child: Pid },
    Child,
}

impl SingleThreaded {
    /// Checks it. The warden and the supervisor, which hold the proof, start no thread afterwards.
    pub(crate) fn check() -> io::Result<Self> {
        let threads = fs::read_dir("/proc/self/task")?.count();
        if threads != 1 {
            return Err(io::Error::other(
                "a library started a thread before main; \
                 set AGENT_SOCKET_HELPER to the agent-socket command",
            ));
        }
        Ok(Self(()))
    }

    pub(crate) fn fork(self) -> io::Result<Fork> {
        // SAFETY: with one thread no lock is held, so the child may do whatever the parent could.
        match check(unsafe { libc::fork() })? {
            0 => Ok(Fork::Child),
            child => Ok(Fork::Parent { child }),
        }
    }
}

/// Ends this process without running the embedding program's exit handlers.
pub(crate) fn exit(code: i32) -> ! {
    // SAFETY: _exit takes an integer and does not return.
    unsafe { libc::_exit(code) }
}

/// Makes this process the leader of a new session and group, with no terminal.
pub(crate) fn new_session() -> io::Result<()> {
    // SAFETY: setsid takes nothing.
    check(unsafe { libc::setsid() })?;
    Ok(())
}

/// Signals one process. A pid that would mean init, a group or "everyone" is ignored.
pub(crate) fn kill(pid: Pid, signal: i32) {
    if pid > 1 {
        // SAFETY: kill takes integers.
        unsafe { libc::kill(pid, signal) };
    }
}

/// Signals the group that `leader` leads, if there is one. The same pids are ignored.
pub(crate) fn kill_group(leader: Pid, signal: i32) {
    if leader > 1 {
        // SAFETY: kill takes integers.
        unsafe { libc::kill(-leader, signal) };
    }
}

/// A descriptor that names one process for good, and is readable once it has ended.
pub(crate) fn pidfd(pid: Pid) -> io::Result<OwnedFd> {
    // SAFETY: pidfd_open takes integers and returns a new descriptor.
    unsafe { own(libc::syscall(libc::SYS_pidfd_open, pid, 0)) }
}

pub(crate) fn kill_pidfd(process: &OwnedFd) {
    // SAFETY: the call takes integers, and null for the optional siginfo.
    unsafe {
        libc::syscall(
            libc::SYS_pidfd_send_signal,
            process.as_raw_fd(),
            libc::SIGKILL,
            ptr::null::<libc::siginfo_t>(),
            0,
        )
    };
}

/// Reaps this one child if it has ended and nobody else has reaped it.
pub(crate) fn reap_pidfd(process: &OwnedFd) {
    let id = process.as_raw_fd() as libc::id_t;
    let options = libc::WEXITED | libc::WNOHANG;
    // SAFETY: all zeroes is a valid siginfo, and waitid writes one.
    unsafe { libc::waitid(libc::P_PIDFD, id, &mut mem::zeroed(), options) };
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Exit {
    Code(u8),
    Signal(u8),
}

/// What became of a child.
pub(crate) enum Change {
    Ended(Pid, Exit),
    Stopped(Pid),
    /// There are children, and none has news.
    Nothing,
    NoChildren,
}

/// Reaps any child, without waiting. Never for the embedding process.
pub(crate) fn reap_any() -> Change {
    // `__WALL` includes children that were cloned to report their end by another signal.
    let options = libc::WNOHANG | libc::WUNTRACED | libc::__WALL;
    let mut status = 0;
    // SAFETY: waitpid writes one int.
    let Ok(pid) = retry(|| unsafe { libc::waitpid(ANY_CHILD, &mut status, options) }) else {
        return Change::NoChildren;
    };

    if pid == 0 {
        Change::Nothing
    } else if libc::WIFSTOPPED(status) {
        Change::Stopped(pid)
    } else if libc::WIFSIGNALED(status) {
        Change::Ended(pid, Exit::Signal(libc::WTERMSIG(status) as u8))
    } else {
        Change::Ended(pid, Exit::Code(libc::WEXITSTATUS(status) as u8))
    }
}

/// Makes orphaned descendants children of this process.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    prctl(libc::PR_SET_CHILD_SUBREAPER, 1)
}

/// Sets the name that `ps` and `top` show.
pub(crate) fn set_name(name: &CStr) {
    // SAFETY: the kernel reads a C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}
