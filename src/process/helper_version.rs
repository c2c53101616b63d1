//! Asks a program which version of the warden it is.
//!
//! It runs without a warden, since it is to become that.

use crate::error::{Context, Error, Result};
use crate::inquiry::Inquiry;
use crate::jail::entry::VERSION_QUESTION;
use crate::plan::REPLY_TIMEOUT;
use crate::stream::read_line;
use std::env;
use std::io::{self, BufReader};
use std::path::Path;
use std::process::Command;

const MAX_ANSWER_BYTES: usize = 200;

/// The first line that it prints. A program that does not know the question's variable answers the
/// flag instead, which at least says what it is.
pub(super) fn ask_version(program: &Path) -> Result<String> {
    // A program that named itself, and cannot answer, would start copies of itself without end.
    if env::var_os(VERSION_QUESTION).is_some() {
        return Err(Error::invalid(format!("{VERSION_QUESTION} is set")));
    }

    let mut command = Command::new(program);
    command
        .arg("--version")
        .env_clear()
        .env(VERSION_QUESTION, "1")
        // The program may need it to load at all.
        .envs(env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)));
    let inquiry = Inquiry::start(command).context("it cannot be run")?;

    let mut line = Vec::new();
    let mut reader = BufReader::new(inquiry.output(REPLY_TIMEOUT));
    let read = read_line(&mut reader, &mut line, MAX_ANSWER_BYTES);

    match read {
        Ok(_) => Ok(String::from_utf8_lossy(&line).trim_end().to_owned()),
        Err(error) if error.kind() == io::ErrorKind::TimedOut => Err(Error::invalid(format!(
            "it did not answer --version within {} s",
            REPLY_TIMEOUT.as_secs()
        ))),
        Err(error) => Err(error.into()),
    }
}
