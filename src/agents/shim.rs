//! Our own binary as a stateless pipe between stdio and a socket. Agents start it as their MCP
//! server or their executor, and the host is at the other end.

use crate::error::{Context, Result};
use crate::sys;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;

pub(crate) const SUBCOMMAND: &str = "__shim";
const BUFFER_BYTES: usize = 32 << 10;

/// Copies both ways, until the host closes the connection.
pub(crate) fn main(socket: &Path) -> Result<()> {
    let from_host = UnixStream::connect(socket)
        .context(format_args!("cannot connect to {}", socket.display()))?;
    let to_host = from_host.try_clone()?;

    sys::thread("shim", move || {
        // However the input ends, the host must learn that no more will come.
        let _ = copy(io::stdin(), &to_host);
        let _ = to_host.shutdown(Shutdown::Write);
    })?;

    copy(&from_host, io::stdout())?;
    Ok(())
}

/// `io::copy` may splice, which holds the pipe's lock while it waits, and stalls the other end.
fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = [0; BUFFER_BYTES];
    loop {
        let count = from.read(&mut buffer)?;
        if count == 0 {
            return Ok(());
        }

        to.write_all(&buffer[..count])?;
        to.flush()?;
    }
}
