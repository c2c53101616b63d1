//! The shim: a stateless pipe between stdio and a socket. Agents start it as their MCP server or
//! their executor, and the host is at the other end.
//!
//! Like the warden it is a copy of the host's program or of its helper, taken over before `main`.
//! Its arguments are `__shim SOCKET`. An embedder's program must have [`SHIM_VARIABLE`] set too:
//! whoever may only choose its arguments, as through `sudo`, must not get a pipe to any socket.

use crate::error::{Context, Result};
use crate::sys::entry::is_privileged_exec;
use crate::sys::{self, process};
use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::{env, fs};

pub(crate) const SHIM_ARGUMENT: &str = "__shim";
/// It names the shim's program, in the environment of Codex and of an ACP agent.
pub(crate) const SHIM_VARIABLE: &str = "AGENT_SOCKET_SHIM";
const BUFFER_BYTES: usize = 32 << 10;
const SHIM_FAILED: i32 = 1;

/// For any program, before its `main`. Returns only if it was not started as the shim.
pub(super) fn take_over_if_marked() {
    if env::var_os(SHIM_VARIABLE).is_some() {
        take_over_if_asked();
    }
}

/// For the command, whose arguments can run anything in any case.
pub(crate) fn take_over_if_asked() {
    let arguments = arguments();
    let [_program, first, socket] = arguments.as_slice() else {
        return;
    };
    // A program that has gained rights must not lend them to whoever chose its arguments.
    if first != SHIM_ARGUMENT || is_privileged_exec() {
        return;
    }

    let Err(error) = relay(Path::new(socket)) else {
        process::exit(0);
    };
    let _ = writeln!(io::stderr(), "error: {error}");
    process::exit(SHIM_FAILED);
}

fn arguments() -> Vec<OsString> {
    // Only with glibc does the standard library know them before `main`.
    let known: Vec<_> = env::args_os().collect();
    if !known.is_empty() {
        return known;
    }

    let line = fs::read("/proc/self/cmdline").unwrap_or_default();
    let line = line.strip_suffix(b"\0").unwrap_or_default();
    let words = line.split(|&byte| byte == 0);
    words.map(|word| OsStr::from_bytes(word).into()).collect()
}

/// Copies both ways, until the host closes the connection.
fn relay(socket: &Path) -> Result<()> {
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
