//! A client's side of a socket that takes one line of JSON and answers with one.

use super::line::{Line, from_json, read_line};
use super::timed::Timed;
use crate::call::after;
use crate::error::{Context, Error, ErrorKind, Result};
use serde_json::Value;
use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

/// What Vibe reads at most.
const MAX_REPLY_BYTES: usize = 64 << 20;
const READ_BUFFER_BYTES: usize = 64 << 10;

pub(crate) fn connect(path: &Path) -> Result<UnixStream> {
    UnixStream::connect(path).context(format_args!("cannot connect to {}", path.display()))
}

/// One line out, and one line back.
pub(crate) fn exchange(socket: &UnixStream, request: &Value, timeout: Duration) -> Result<Value> {
    let mut stream = Timed::new(socket, after(timeout));
    // A server that refuses a request unread still says why.
    let _ = stream.write_all(format!("{request}\n").as_bytes());

    let mut reader = BufReader::with_capacity(READ_BUFFER_BYTES, stream);
    let mut line = Vec::new();
    match read_line(&mut reader, &mut line, MAX_REPLY_BYTES) {
        Ok(Line::Whole) => {
            from_json(&line).map_err(|error| Error::io(format!("the reply is not JSON: {error}")))
        }
        Ok(Line::TooLong) => Err(Error::io("the reply is longer than 64 MiB")),
        Ok(Line::Ended) => Err(Error::io(
            "the request was sent, but no answer came before the connection closed",
        )),
        Err(error) if error.kind() == io::ErrorKind::TimedOut => Err(Error::new(
            ErrorKind::TimedOut,
            format!("the request was sent, but no answer came in {timeout:?}"),
        )),
        Err(error) => Err(error).context("the request was sent, but no answer came"),
    }
}
