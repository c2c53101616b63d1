//! Asks a program of the owner's a question, where there is no warden to run it.

use crate::call::after;
use crate::stream::Timed;
use crate::sys::fd::{self, Watch};
use crate::sys::signal::SIGKILL;
use crate::sys::{Pid, process};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// How long a program may take to die.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);
/// How much is kept of the end of stderr, where the cause of a failure is.
const COMPLAINT_BYTES: usize = 1024;
const PIECE_BYTES: usize = 64 << 10;

/// What a program that has ended had to say.
pub(crate) struct Reply {
    pub(crate) status: ExitStatus,
    pub(crate) answer: Vec<u8>,
    /// The end of its stderr.
    pub(crate) complaint: String,
}

/// A program that is at work on its answer. If it still runs, dropping this kills its process group.
pub(crate) struct Inquiry {
    child: Child,
    stdout: UnixStream,
}

impl Inquiry {
    pub(crate) fn start(command: Command) -> io::Result<Self> {
        Self::start_with(command, Stdio::null(), Stdio::null())
    }

    /// Runs a program to its end. It is an error if that takes longer, or if it prints more.
    pub(crate) fn run(
        command: Command,
        stdin: Stdio,
        time: Duration,
        most_bytes: usize,
    ) -> io::Result<Reply> {
        let deadline = after(time);
        let (stderr, its_stderr) = UnixStream::pair()?;
        let mut inquiry = Self::start_with(command, stdin, OwnedFd::from(its_stderr).into())?;

        let mut answer = Vec::new();
        let mut complaint = Vec::new();
        let mut open = [Some(&inquiry.stdout), Some(&stderr)];
        while open.iter().any(Option::is_some) {
            read_either(&mut open, [&mut answer, &mut complaint], deadline)?;
            if answer.len() > most_bytes {
                return Err(too_long());
            }
            complaint.drain(..complaint.len().saturating_sub(COMPLAINT_BYTES));
        }

        Ok(Reply {
            status: inquiry.wait(deadline)?,
            answer,
            complaint: String::from_utf8_lossy(&complaint).trim().into(),
        })
    }

    fn start_with(mut command: Command, stdin: Stdio, stderr: Stdio) -> io::Result<Self> {
        let (stdout, its_stdout) = UnixStream::pair()?;
        let child = command
            .stdin(stdin)
            .stdout(OwnedFd::from(its_stdout))
            .stderr(stderr)
            .process_group(0)
            .spawn()?;
        Ok(Self { child, stdout })
    }

    /// What it prints from now until the time is up.
    pub(crate) fn output(&self, time: Duration) -> impl Read {
        Timed::new(&self.stdout, after(time))
    }

    /// All that it prints. It is an error if that takes longer, or is more.
    pub(crate) fn answer(self, time: Duration, most_bytes: usize) -> io::Result<Vec<u8>> {
        let mut answer = Vec::new();
        let mut output = self.output(time).take(most_bytes as u64 + 1);
        output.read_to_end(&mut answer)?;

        if answer.len() > most_bytes {
            return Err(too_long());
        }
        Ok(answer)
    }

    fn wait(&mut self, deadline: Instant) -> io::Result<ExitStatus> {
        let ended = process::pidfd(self.child.id() as Pid)?;
        fd::poll(&mut [Watch::read(&ended)], Some(deadline))?;
        self.child.try_wait()?.ok_or(io::ErrorKind::TimedOut.into())
    }
}

/// Waits for either stream, and adds what has come to its text. One that has ended becomes `None`.
fn read_either(
    streams: &mut [Option<&UnixStream>; 2],
    texts: [&mut Vec<u8>; 2],
    deadline: Instant,
) -> io::Result<()> {
    let mut watches = streams.map(Watch::read_if);
    fd::poll(&mut watches, Some(deadline))?;
    if Instant::now() >= deadline {
        return Err(io::ErrorKind::TimedOut.into());
    }

    let mut piece = [0; PIECE_BYTES];
    for ((stream, text), watch) in streams.iter_mut().zip(texts).zip(watches) {
        if let Some(mut socket) = *stream
            && watch.ready()
        {
            match socket.read(&mut piece)? {
                0 => *stream = None,
                count => text.extend(&piece[..count]),
            }
        }
    }
    Ok(())
}

fn too_long() -> io::Error {
    io::Error::other("its answer is too long")
}

impl Drop for Inquiry {
    fn drop(&mut self) {
        // An embedder that reaps all its children may have taken this one, whose id is then free.
        if !matches!(self.child.try_wait(), Ok(None)) {
            return;
        }

        let pid = self.child.id() as Pid;
        process::kill_group(pid, SIGKILL);
        if let Ok(ended) = process::pidfd(pid) {
            let _ = fd::poll(&mut [Watch::read(&ended)], Some(after(KILL_TIMEOUT)));
        }
        let _ = self.child.try_wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::path::Path;

    const AMPLE: Duration = Duration::from_secs(60);

    fn shell(line: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]);
        shell
    }

    fn start(line: &str) -> Inquiry {
        Inquiry::start(shell(line)).unwrap()
    }

    #[test]
    fn a_reply_has_the_status_and_the_end_of_any_amount_of_stderr() {
        let line = "head -c 3000000 /dev/zero >&2; echo cause >&2; printf abc; exit 7";
        let reply = Inquiry::run(shell(line), Stdio::null(), AMPLE, 3).unwrap();

        assert_eq!(reply.status.code(), Some(7));
        assert_eq!(reply.answer, b"abc");
        assert!(reply.complaint.ends_with("cause"));
        assert!(reply.complaint.len() <= COMPLAINT_BYTES);
    }

    #[test]
    fn a_reply_is_bounded_in_size_and_time() {
        let error = Inquiry::run(shell("yes"), Stdio::null(), AMPLE, 3).err();
        assert_eq!(error.unwrap().to_string(), "its answer is too long");

        for line in ["exec yes >&2", "exec sleep 600 >&- 2>&-"] {
            let error = Inquiry::run(shell(line), Stdio::null(), Duration::from_millis(50), 3);
            assert_eq!(error.err().unwrap().kind(), io::ErrorKind::TimedOut);
        }
    }

    #[test]
    fn an_answer_is_bounded_in_size() {
        assert_eq!(start("printf abc").answer(AMPLE, 3).unwrap(), b"abc");

        let error = start("yes").answer(AMPLE, 3).unwrap_err();
        assert_eq!(error.to_string(), "its answer is too long");
    }

    #[test]
    fn a_program_that_does_not_answer_in_time_is_killed() {
        let inquiry = start("exec sleep 600");
        let process = format!("/proc/{}", inquiry.child.id());

        let error = inquiry.answer(Duration::from_millis(1), 3).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
        assert!(!Path::new(&process).exists());
    }
}
