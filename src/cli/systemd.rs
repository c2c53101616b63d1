//! What systemd expects of a service: taking its socket, and saying when it is ready.

use crate::error::{Error, Result};
use crate::process::REPLY_TIMEOUT;
use crate::sys::entry::take_activation_socket;
use crate::sys::socket::is_listening;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::{env, io, process};

/// The socket that systemd listens on for us, as `sd_listen_fds` finds it.
pub(super) fn activation_socket() -> Result<Option<UnixListener>> {
    // The variables may have been inherited from the process that they were meant for.
    let is_for_us = env::var("LISTEN_PID") == Ok(process::id().to_string());
    if !is_for_us {
        return Ok(None);
    }
    if env::var("LISTEN_FDS").as_deref() != Ok("1") {
        return Err(Error::invalid("LISTEN_FDS must be 1"));
    }

    let socket = take_activation_socket()?;
    if !is_listening(&socket) {
        return Err(Error::invalid("it is not a listening socket")
            .help("use ListenStream= with a path, and Accept=no"));
    }
    Ok(Some(socket.into()))
}

/// Does what `sd_notify` does, which is nothing outside systemd.
pub(super) fn notify_ready() -> io::Result<()> {
    let Some(name) = env::var_os("NOTIFY_SOCKET") else {
        return Ok(());
    };
    let address = match name.as_encoded_bytes().strip_prefix(b"@") {
        Some(abstract_name) => SocketAddr::from_abstract_name(abstract_name)?,
        None => SocketAddr::from_pathname(name)?,
    };

    let socket = UnixDatagram::unbound()?;
    socket.set_write_timeout(Some(REPLY_TIMEOUT))?;
    socket.send_to_addr(b"READY=1", &address)?;
    Ok(())
}
