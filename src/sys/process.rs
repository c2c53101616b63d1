//! Starting, signalling and reaping processes.

use super::{c_string, check, own, retry};
use std::ffi::{CStr, CString, OsString};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::ptr::null_mut;

pub(crate) type Pid = i32;

fn c_strings(words: &[OsString]) -> io::Result<Vec<CString>> {
    words.iter().map(c_string).collect()
}

fn pointers(strings: &[CString]) -> Vec<*mut libc::c_char> {
    strings
        .iter()
        .map(|string| string.as_ptr().cast_mut())
        .chain([null_mut()])
        .collect()
}

/// Starts a program in a new session, with `stdin` and no output, without copying our memory.
pub(crate) fn spawn(
    program: &Path,
    argv: &[OsString],
    env: &[OsString],
    stdin: BorrowedFd,
) -> io::Result<Pid> {
    let (program, argv, env) = (c_string(program)?, c_strings(argv)?, c_strings(env)?);
    let mut pid = 0;
    // SAFETY: both structures are initialised before use and destroyed once. The strings and the
    // null-terminated lists of them outlive the call.
    let errors = unsafe {
        let (mut actions, mut attributes) = (std::mem::zeroed(), std::mem::zeroed());
        libc::posix_spawn_file_actions_init(&mut actions);
        libc::posix_spawnattr_init(&mut attributes);
        let mut error =
            libc::posix_spawnattr_setflags(&mut attributes, libc::POSIX_SPAWN_SETSID as _)
                | libc::posix_spawn_file_actions_adddup2(&mut actions, stdin.as_raw_fd(), 0)
                | libc::posix_spawn_file_actions_addopen(
                    &mut actions,
                    1,
                    c"/dev/null".as_ptr(),
                    libc::O_RDWR,
                    0,
                )
                | libc::posix_spawn_file_actions_adddup2(&mut actions, 1, 2);
        if error == 0 {
            let (argv, env) = (pointers(&argv), pointers(&env));
            error = libc::posix_spawn(
                &mut pid,
                program.as_ptr(),
                &actions,
                &attributes,
                argv.as_ptr(),
                env.as_ptr(),
            );
        }
        libc::posix_spawn_file_actions_destroy(&mut actions);
        libc::posix_spawnattr_destroy(&mut attributes);
        error
    };
    if errors == 0 {
        Ok(pid)
    } else {
        Err(io::Error::from_raw_os_error(errors))
    }
}

/// Proof that this process has one thread, which makes a fork sound.
#[derive(Clone, Copy)]
pub(crate) struct SingleThreaded(());

impl SingleThreaded {
    /// Checks it. The warden and the supervisor, which hold the proof, start no thread afterwards.
    pub(crate) fn check() -> io::Result<Self> {
        match std::fs::read_dir("/proc/self/task")?.count() {
            1 => Ok(Self(())),
            _ => Err(io::Error::other(
                "a library started a thread before main; set AGENT_SOCKET_HELPER to the agent-socket command",
            )),
        }
    }

    /// Returns the child's pid in the parent, and `None` in the child.
    pub(crate) fn fork(self) -> io::Result<Option<Pid>> {
        // SAFETY: with one thread no lock is held, so the child may do whatever the parent could.
        check(unsafe { libc::fork() }).map(|pid| (pid != 0).then_some(pid))
    }
}

/// Replaces this process with the program at the path `argv[0]`. Returns only on failure.
pub(crate) fn exec(argv: &[OsString], env: &[OsString]) -> io::Error {
    let (Ok(argv), Ok(env)) = (c_strings(argv), c_strings(env)) else {
        return io::ErrorKind::InvalidInput.into();
    };
    let Some(program) = argv.first() else {
        return io::ErrorKind::InvalidInput.into();
    };
    // SAFETY: the strings and the null-terminated lists of them outlive the call.
    unsafe {
        libc::execve(
            program.as_ptr(),
            pointers(&argv).as_ptr().cast(),
            pointers(&env).as_ptr().cast(),
        )
    };
    io::Error::last_os_error()
}

/// Ends this process without running the embedding program's exit handlers.
pub(crate) fn exit(code: i32) -> ! {
    // SAFETY: _exit takes an integer and does not return.
    unsafe { libc::_exit(code) }
}

pub(crate) fn new_session() -> io::Result<()> {
    // SAFETY: setsid takes nothing.
    check(unsafe { libc::setsid() }).map(drop)
}

/// Signals one process. A pid that would mean "everyone" is ignored.
pub(crate) fn kill(pid: Pid, signal: i32) {
    if pid > 1 {
        // SAFETY: kill takes integers.
        unsafe { libc::kill(pid, signal) };
    }
}

/// Signals the group that `leader` leads, if there is one.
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
            0usize,
            0,
        )
    };
}

/// Reaps this one child if it has ended and nobody else has reaped it.
pub(crate) fn reap_pidfd(process: &OwnedFd) {
    // SAFETY: all zeroes is a valid siginfo, and waitid writes one.
    unsafe {
        libc::waitid(
            libc::P_PIDFD,
            process.as_raw_fd() as _,
            &mut std::mem::zeroed(),
            libc::WEXITED | libc::WNOHANG,
        )
    };
}

/// What became of a child.
pub(crate) enum Change {
    /// With its exit code, or minus the signal that killed it.
    Ended(Pid, i32),
    Stopped,
    Nothing,
    NoChildren,
}

/// Reaps any child, without waiting. Never for the embedding process.
pub(crate) fn reap_any() -> Change {
    let mut status = 0;
    // SAFETY: waitpid writes one int.
    match retry(|| unsafe {
        libc::waitpid(
            -1,
            &mut status,
            libc::WNOHANG | libc::WUNTRACED | libc::__WALL,
        )
    }) {
        Err(_) => Change::NoChildren,
        Ok(0) => Change::Nothing,
        Ok(_) if libc::WIFSTOPPED(status) => Change::Stopped,
        Ok(pid) if libc::WIFSIGNALED(status) => Change::Ended(pid, -libc::WTERMSIG(status)),
        Ok(pid) => Change::Ended(pid, libc::WEXITSTATUS(status)),
    }
}

/// Makes orphaned descendants children of this process.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    super::rights::prctl(libc::PR_SET_CHILD_SUBREAPER, 1)
}

/// Sets the name that `ps` and `top` show.
pub(crate) fn set_name(name: &CStr) {
    // SAFETY: the kernel reads a C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}
