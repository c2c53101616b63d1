//! Asks a program of the owner's a short question, before there is a warden to run it.

use crate::call::after;
use crate::stream::Timed;
use crate::sys::fd::{self, Watch};
use crate::sys::signal::SIGKILL;
use crate::sys::{Pid, process};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// How long a program may take to die.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// A program that is at work on its answer. Dropping this kills its process group.
pub(crate) struct Inquiry {
    child: Child,
    stdout: UnixStream,
}

impl Inquiry {
    pub(crate) fn start(mut command: Command) -> io::Result<Self> {
        let (stdout, its_stdout) = UnixStream::pair()?;
        let child = command
            .stdin(Stdio::null())
            .stdout(OwnedFd::from(its_stdout))
            .stderr(Stdio::null())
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
            return Err(io::Error::other("its answer is too long"));
        }
        Ok(answer)
    }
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

    fn start(line: &str) -> Inquiry {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]);
        Inquiry::start(shell).unwrap()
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
