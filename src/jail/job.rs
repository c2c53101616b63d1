//! The life of a job: a fork of the supervisor that waits to be told one thing, and does it.
//!
//! It has a command's rights from the start. So what it opens for the host is what a command could
//! have opened, and no path is checked with one set of rights and used with another.

use super::proc_settings::{self, SavedSetting};
use crate::plan::Job;
use crate::plan::message::{Message, Reply, ToJob};
use crate::plan::tag::Tag;
use crate::sys::cgroup::Entrance;
use crate::sys::fd::{self, Stdio};
use crate::sys::rights::{self, Limit, Resource, THIS_PROCESS};
use crate::sys::socket::{Channel, unless_joined_to_itself};
use crate::sys::{exec, process, pty, signal};
use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::Path;

// Exit codes, as a shell uses them.
const SUCCEEDED: i32 = 0;
const FAILED: i32 = 1;
const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;

/// The order of the descriptors that follow the job in [`ToJob::Run`].
const STDIO_ORDER: [Stdio; 3] = [Stdio::Out, Stdio::Err, Stdio::In];

/// What every job of one sandbox starts with.
pub(super) struct JobSettings {
    /// Lets a tag past the seccomp filter. It is gone from memory once a program runs.
    pub(super) cookie: u64,
    pub(super) limits: Vec<JobLimit>,
    pub(super) saved: Vec<SavedSetting>,
    /// Its descriptor is closed once a program runs.
    pub(super) cgroup: Option<Entrance>,
}

pub(super) struct JobLimit {
    pub(super) resource: Resource,
    pub(super) limit: Limit,
}

impl JobSettings {
    /// Binds this process by the limits.
    pub(super) fn set_limits(&self) -> io::Result<()> {
        for job_limit in &self.limits {
            rights::set_limit(job_limit.resource, job_limit.limit)?;
        }
        Ok(())
    }
}

/// Returns the exit code, unless a program takes this process's place.
pub(super) fn main(hand_over: &Channel, tag: Tag, settings: &JobSettings) -> i32 {
    match wait_for_job(hand_over, tag, settings) {
        Ok(Some(job)) => run(job),
        Ok(None) => SUCCEEDED,
        Err(error) => {
            complain(&format!("cannot start a process: {error}"));
            FAILED
        }
    }
}

/// Makes this process ready for a job, and returns it. `None` means that the host has none.
fn wait_for_job(hand_over: &Channel, tag: Tag, settings: &JobSettings) -> io::Result<Option<Job>> {
    // Whatever does not depend on the job is done before it comes, off the call's path.
    process::new_session()?;
    tag.put_on(THIS_PROCESS, settings.cookie)?;
    // The warden blocked some, and a program would inherit that.
    signal::block_only(&[])?;
    let in_proc = proc_settings::open(&settings.saved)?;
    let entered = settings.cgroup.as_ref().map(Entrance::enter);

    let Some(packet) = hand_over.receive()? else {
        return Ok(None);
    };
    let ToJob::Run = ToJob::decode(&packet.bytes)?;
    let mut fds = packet.fds.into_iter();

    let job_file = fds.next().ok_or(ErrorKind::InvalidData)?;
    let mut encoded = Vec::new();
    File::from(job_file).read_to_end(&mut encoded)?;

    for (stream, fd) in STDIO_ORDER.into_iter().zip(fds) {
        fd::replace_stdio(stream, fd.as_fd())?;
    }

    // Only now is there a stderr to say this on.
    if let Some(Err(error)) = entered {
        let cause = format!("cannot enter the sandbox's cgroup: {error}");
        return Err(io::Error::other(cause));
    }

    // An earlier command may have changed them while we waited.
    proc_settings::restore(in_proc)?;

    // Only now, because a lower limit on descriptors might have kept those above from arriving.
    settings.set_limits()?;

    let job = Job::decode(&encoded).ok_or(ErrorKind::InvalidData)?;
    Ok(Some(job))
}

fn run(job: Job) -> i32 {
    match job {
        Job::Exec {
            cwd,
            argv,
            env,
            leads_terminal,
        } => {
            if leads_terminal && let Err(error) = pty::take_control(&io::stdin()) {
                complain(&format!("cannot take the terminal: {error}"));
                return FAILED;
            }
            run_program(&cwd, &argv, &env)
        }
        Job::OpenTerminal => send_back(pty::open_master()),
        Job::Open(path) => send_back(open_regular_file(&path)),
        Job::ListenTcp(address) => send_back(TcpListener::bind(address)),
        Job::BindUdp(address) => send_back(UdpSocket::bind(address)),
        Job::ConnectTcp(port) => send_back(connect_to_loopback(port)),
        Job::ListenUnix(path) => send_back(UnixListener::bind(path)),
    }
}

/// Returns only if the program could not be started.
fn run_program(cwd: &Path, argv: &[OsString], env: &[OsString]) -> i32 {
    if let Err(error) = env::set_current_dir(cwd) {
        complain(&format!("cannot enter {}: {error}", cwd.display()));
        return FAILED;
    }

    let error = exec::replace_process(argv, env);
    let program = argv.first().map_or(Path::new(""), Path::new);
    complain(&describe_exec_error(program, &error));
    exit_code_for_exec_error(&error)
}

fn describe_exec_error(program: &Path, error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::ArgumentListTooLong => {
            format!("the command is too long for the system: {error}")
        }
        ErrorKind::InvalidInput => "the command holds a NUL byte".into(),
        _ => format!("cannot run {}: {error}", program.display()),
    }
}

fn exit_code_for_exec_error(error: &io::Error) -> i32 {
    match error.kind() {
        ErrorKind::ArgumentListTooLong | ErrorKind::InvalidInput => FAILED,
        ErrorKind::NotFound => NOT_FOUND,
        _ => CANNOT_RUN,
    }
}

fn complain(complaint: &str) {
    let line = format!("agent-socket: {complaint}\n");
    let _ = io::stderr().write_all(line.as_bytes());
}

/// What is checked is what is opened, so no link can be swapped in and no FIFO is ever opened.
fn open_regular_file(path: &Path) -> io::Result<File> {
    let located = fd::locate(path)?;

    // In /proc, `self` would be this fork of the supervisor, whose memory holds the cookie.
    if !located.metadata()?.is_file() || fd::is_on_procfs(&located)? {
        return Err(io::Error::other("not a regular file"));
    }
    File::open(fd::path_through_proc(&located))
}

/// A server that listens on `localhost` may have chosen either family.
fn connect_to_loopback(port: u16) -> io::Result<TcpStream> {
    let connect =
        |address: IpAddr| TcpStream::connect((address, port)).and_then(unless_joined_to_itself);
    connect(Ipv4Addr::LOCALHOST.into()).or_else(|_| connect(Ipv6Addr::LOCALHOST.into()))
}

/// Replies on the result channel, which is stdout, and returns the exit code.
fn send_back(opened: io::Result<impl Into<OwnedFd>>) -> i32 {
    let host = io::stdout();
    let sent = match opened {
        Ok(opened) => Reply::Done.send(&host, &[opened.into().as_fd()]),
        Err(error) => Reply::Refused(error.to_string()).send(&host, &[]),
    };
    if sent.is_ok() { SUCCEEDED } else { FAILED }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use std::os::unix::fs::symlink;

    #[test]
    fn only_a_regular_file_outside_proc_is_opened() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("link");
        fs::write(folder.path().join("file"), "text").unwrap();
        symlink("file", &link).unwrap();

        let opened = open_regular_file(&link).unwrap();
        assert_eq!(io::read_to_string(opened).unwrap(), "text");

        let device = Path::new("/dev/null");
        let in_proc = Path::new("/proc/self/status");
        for path in [folder.path(), device, in_proc] {
            let error = open_regular_file(path).unwrap_err();
            assert_eq!(error.to_string(), "not a regular file", "{path:?}");
        }
    }

    #[test]
    fn a_program_that_cannot_start_gets_a_reason_and_a_shells_exit_code() {
        let cases = [
            (ErrorKind::NotFound, 127, "cannot run /a: why"),
            (ErrorKind::PermissionDenied, 126, "cannot run /a: why"),
            (ErrorKind::InvalidInput, 1, "the command holds a NUL byte"),
            (
                ErrorKind::ArgumentListTooLong,
                1,
                "the command is too long for the system: why",
            ),
        ];
        for (kind, code, reason) in cases {
            let error = io::Error::new(kind, "why");
            assert_eq!(exit_code_for_exec_error(&error), code);
            assert_eq!(describe_exec_error(Path::new("/a"), &error), reason);
        }
    }
}
