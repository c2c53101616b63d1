//! Asks a program which version of the warden it is.
//!
//! This is the one program that runs without a warden, since it is to become that.

use crate::call::after;
use crate::error::{Context, Error, Result};
use crate::jail::entry::VERSION_QUESTION;
use crate::plan::REPLY_TIMEOUT;
use crate::stream::{Timed, read_line};
use crate::sys::fd::{self, Watch};
use crate::sys::signal::SIGKILL;
use crate::sys::{Pid, process};
use std::env;
use std::io::{self, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

const MAX_ANSWER_BYTES: usize = 200;

/// The first line that it prints. A program that does not know the question's variable answers the
/// flag instead, which at least says what it is.
pub(super) fn ask_version(program: &Path) -> Result<String> {
    // A program that named itself, and cannot answer, would start copies of itself without end.
    if env::var_os(VERSION_QUESTION).is_some() {
        return Err(Error::invalid(format!("{VERSION_QUESTION} is set")));
    }

    let (answers, its_stdout) = UnixStream::pair()?;
    let child = Command::new(program)
        .arg("--version")
        .env_clear()
        .env(VERSION_QUESTION, "1")
        // The program may need it to load at all.
        .envs(env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)))
        .stdin(Stdio::null())
        .stdout(OwnedFd::from(its_stdout))
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .context("it cannot be run")?;

    let mut line = Vec::new();
    let mut reader = BufReader::new(Timed::new(&answers, after(REPLY_TIMEOUT)));
    let read = read_line(&mut reader, &mut line, MAX_ANSWER_BYTES);
    end(child);

    match read {
        Ok(_) => Ok(String::from_utf8_lossy(&line).trim_end().to_owned()),
        Err(error) if error.kind() == io::ErrorKind::TimedOut => Err(Error::invalid(format!(
            "it did not answer --version within {} s",
            REPLY_TIMEOUT.as_secs()
        ))),
        Err(error) => Err(error.into()),
    }
}

fn end(mut child: Child) {
    // An embedder that reaps all its children may have taken this one, whose id is then free.
    if !matches!(child.try_wait(), Ok(None)) {
        return;
    }

    let pid = child.id() as Pid;
    process::kill_group(pid, SIGKILL);
    if let Ok(ended) = process::pidfd(pid) {
        let _ = fd::poll(&mut [Watch::read(&ended)], Some(after(REPLY_TIMEOUT)));
    }
    let _ = child.try_wait();
}
