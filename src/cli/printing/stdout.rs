//! A stdout whose reader may leave early, as `head` does. That is never worth a message.

use crate::error::{Error, Result};
use std::io::{self, BufWriter, ErrorKind, StdoutLock, Write};

/// Runs `write`. If the reader has seen all that it wants, that is no failure.
pub(in crate::cli) fn to_stdout(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    match to_stdout_or_fail(write) {
        Err(error) if error.is_unread() => Ok(()),
        written => written,
    }
}

/// As [`to_stdout`], for lines that are inert already.
pub(in crate::cli) fn print_lines(lines: &[String]) -> Result<()> {
    to_stdout(|out| {
        for line in lines {
            writeln!(out, "{line}")?;
        }
        Ok(())
    })
}

/// If the reader has left, the error gives an exit code and is not told.
pub(super) fn print_text(text: &str) -> Result<()> {
    to_stdout_or_fail(|out| Ok(out.write_all(text.as_bytes())?))
}

fn to_stdout_or_fail(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::new(Watched {
        stdout: io::stdout().lock(),
        has_lost_reader: false,
    });

    let written = write(&mut out).and_then(|()| Ok(out.flush()?));
    if out.get_ref().has_lost_reader {
        return written.map_err(Error::into_unread);
    }
    written
}

struct Watched {
    stdout: StdoutLock<'static>,
    has_lost_reader: bool,
}

impl Watched {
    fn note<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|error| self.has_lost_reader |= error.kind() == ErrorKind::BrokenPipe)
    }
}

impl Write for Watched {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = self.stdout.write(bytes);
        self.note(result)
    }

    fn flush(&mut self) -> io::Result<()> {
        let result = self.stdout.flush();
        self.note(result)
    }
}
