//! Our own binary as a stateless pipe between stdio and a socket. Agents start it as their MCP
//! server or their executor, and the host is at the other end.

use crate::error::{Context, Result};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

pub(crate) const SUBCOMMAND: &str = "__shim";

pub(crate) fn main(socket: &Path) -> Result<()> {
    let socket = UnixStream::connect(socket)
        .context(format_args!("cannot connect to {}", socket.display()))?;
    let onward = socket.try_clone()?;
    crate::sys::thread("shim", move || {
        (
            copy(io::stdin(), &onward),
            onward.shutdown(std::net::Shutdown::Write),
        )
    })?;
    Ok(copy(&socket, io::stdout())?)
}

/// `io::copy` may splice, which holds the pipe's lock while it waits, and stalls the other end.
fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = [0; 32 << 10];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            count => to.write_all(&buffer[..count]).and_then(|()| to.flush())?,
        }
    }
}
