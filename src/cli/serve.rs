//! `serve`.

use super::args::Args;
use super::config::Config;
use super::session::Session;
use super::text::{field, say};
use crate::Server;
use crate::error::{Context, Error, Result};
use crate::shell::quote;
use crate::sys::fd::{self, Watch};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

pub(super) fn main(args: Args) -> Result<u8> {
    let activated = activation_socket().context("cannot use systemd's socket")?;
    if activated.is_some() && args.has("--socket") {
        return Err(args.mistake("systemd has passed a socket, so --socket must be left out"));
    }
    let config = Config::load(&args)?;
    let session = Session::start(&args, &config, true, Box::new(|| config.assemble(&|_| {})))?;
    let server = match (activated, args.path("--socket")) {
        (Some(listener), _) => Server::from_listener(&session.host, listener),
        (None, Some(path)) => Server::bind(&session.host, path),
        (None, None) => Server::bind_private(&session.host),
    }?;
    // Without the line, nobody could find a private socket.
    if !session.quiet || !args.has("--socket") {
        let isolation = session.host.gate().local().map(|local| {
            format!(
                " with isolation {}",
                field(&serde_json::json!(local.isolation()), 20)
            )
        });
        let what = session
            .host
            .gate()
            .workspace()
            .map_or("tools".into(), |workspace| workspace.display().to_string());
        let socket = quote(&server.path().to_string_lossy());
        say(format_args!(
            "Serving {what}{}. In another terminal:\n\n  vibe -p \"your task\" --auto-approve --agent-socket {socket}\n",
            isolation.unwrap_or_default()
        ));
    }
    if let Err(error) = notify_ready() {
        say(format_args!(
            "warning: cannot tell systemd that we are ready: {error}"
        ));
    }
    fd::poll(&mut [Watch::read(&session.signals)], None)?;
    Ok(session.finish(Some(server), None))
}

/// The socket that systemd listens on for us (`sd_listen_fds`).
fn activation_socket() -> Result<Option<UnixListener>> {
    if std::env::var("LISTEN_PID").ok() != Some(std::process::id().to_string()) {
        return Ok(None);
    } else if !std::env::var("LISTEN_FDS").is_ok_and(|count| count == "1") {
        return Err(Error::invalid("LISTEN_FDS must be 1"));
    }
    let socket = crate::sys::entry::take_activation_socket()?;
    match crate::sys::socket::is_listening(&socket) {
        true => Ok(Some(socket.into())),
        false => Err(Error::invalid("it is not a listening socket")
            .help("use ListenStream= with a path, and Accept=no")),
    }
}

/// `sd_notify`.
fn notify_ready() -> std::io::Result<()> {
    let Some(name) = std::env::var_os("NOTIFY_SOCKET") else {
        return Ok(());
    };
    let address = match name.as_encoded_bytes().strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name),
        None => SocketAddr::from_pathname(name),
    };
    let socket = UnixDatagram::unbound()?;
    socket.set_write_timeout(Some(crate::plan::REPLY_TIMEOUT))?;
    socket.send_to_addr(b"READY=1", &address?).map(drop)
}
