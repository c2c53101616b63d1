//! Forking, signalling and reaping processes.

use super::ffi::{check, own, retry};
use super::pid::Pid;
use super::rights::prctl;
use std::ffi::CStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::{fs, io, mem, ptr};

const ANY_CHILD: Pid = -1;
/// `__WALL` includes children that were cloned to report their end by another signal.
const WITHOUT_WAITING: i32 = libc::WNOHANG | libc::__WALL;

// The units of `rusage`.
const MICROS_IN_A_SECOND: u64 = 1_000_000;
const KIB: u64 = 1024;
const BLOCK_BYTES: u64 = 512;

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
                 name the agent-socket command with set_helper or AGENT_SOCKET_HELPER",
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

/// What processes have used, by the kernel's count.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Consumed {
    pub(crate) cpu_micros: u64,
    /// The largest resident size of any one process.
    pub(crate) peak_bytes: u64,
    pub(crate) read_bytes: u64,
    pub(crate) written_bytes: u64,
}

impl Consumed {
    pub(crate) fn add(&mut self, more: Self) {
        self.cpu_micros = self.cpu_micros.saturating_add(more.cpu_micros);
        self.peak_bytes = self.peak_bytes.max(more.peak_bytes);
        self.read_bytes = self.read_bytes.saturating_add(more.read_bytes);
        self.written_bytes = self.written_bytes.saturating_add(more.written_bytes);
    }

    fn of(usage: &libc::rusage) -> Self {
        let times = |count: i64, unit: u64| count.unsigned_abs().saturating_mul(unit);
        let micros = |time: libc::timeval| {
            times(time.tv_sec, MICROS_IN_A_SECOND).saturating_add(time.tv_usec.unsigned_abs())
        };

        Self {
            cpu_micros: micros(usage.ru_utime).saturating_add(micros(usage.ru_stime)),
            peak_bytes: times(usage.ru_maxrss, KIB),
            read_bytes: times(usage.ru_inblock, BLOCK_BYTES),
            written_bytes: times(usage.ru_oublock, BLOCK_BYTES),
        }
    }
}

/// What became of a child.
pub(crate) enum Change {
    /// With what it has used, together with the descendants that it has reaped.
    Ended(Pid, Exit, Consumed),
    Stopped,
    /// There are children, and none has news.
    Nothing,
    NoChildren,
}

/// A child that has ended or stopped. It is left as it is, so that it can still be looked at.
pub(crate) fn child_with_news() -> Option<Pid> {
    let options = WITHOUT_WAITING | libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT;
    // SAFETY: all zeroes is a valid siginfo, and waitid writes one. Its pid stays 0 without news.
    let pid = unsafe {
        let mut news: libc::siginfo_t = mem::zeroed();
        retry(|| libc::waitid(libc::P_ALL, 0, &mut news, options)).ok()?;
        news.si_pid()
    };
    (pid != 0).then_some(pid)
}

/// Reaps any child, without waiting. Never for the embedding process.
pub(crate) fn reap_any() -> Change {
    reap(ANY_CHILD)
}

/// Takes the news of one child, without waiting.
pub(crate) fn reap(child: Pid) -> Change {
    let options = WITHOUT_WAITING | libc::WUNTRACED;
    let mut status = 0;
    // SAFETY: all zeroes is a valid rusage.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: wait4 writes one int and one rusage.
    let Ok(pid) = retry(|| unsafe { libc::wait4(child, &mut status, options, &mut usage) }) else {
        return Change::NoChildren;
    };

    if pid == 0 {
        return Change::Nothing;
    }
    if libc::WIFSTOPPED(status) {
        return Change::Stopped;
    }

    let exit = if libc::WIFSIGNALED(status) {
        Exit::Signal(libc::WTERMSIG(status) as u8)
    } else {
        Exit::Code(libc::WEXITSTATUS(status) as u8)
    };
    Change::Ended(pid, exit, Consumed::of(&usage))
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
