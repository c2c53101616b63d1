//! `serve`: offers the host on a socket until a signal comes.

use super::args::Args;
use super::configure::load_config;
use super::exit::Exit;
use super::host_setup::host_builder;
use super::printing::inert::name_of;
use super::printing::output::{say, say_unfolded, warn};
use super::session::{CallLines, Session};
use super::systemd;
use super::telling::with_result;
use crate::error::{Context, Result};
use crate::shell::quote;
use crate::sys::fd::{self, Watch};
use crate::{Host, Server};

pub(super) fn main(args: Args) -> Result<Exit> {
    with_result(args, serve)
}

fn serve(args: Args) -> Result<Exit> {
    let named_socket = args.path("--socket");
    let passed_socket = systemd::activation_socket().context("cannot use systemd's socket")?;
    if passed_socket.is_some() && named_socket.is_some() {
        return Err(args.mistake("systemd has passed a socket, so --socket must be left out"));
    }

    let config = load_config(&args)?;
    let start_sandbox = || host_builder(&args, &config, |sandbox| sandbox);
    let session = Session::start(&args, &config, CallLines::Shown, start_sandbox)?;

    let server = match (passed_socket, &named_socket) {
        (Some(listener), _) => Server::from_listener(&session.host, listener)?,
        (None, Some(path)) => Server::bind(&session.host, path)?,
        (None, None) => Server::bind_private(&session.host)?,
    };

    // Without the announcement, nobody could find a private socket.
    if !session.quiet || named_socket.is_none() {
        announce(&session.host, &server);
    }
    if let Err(error) = systemd::notify_ready() {
        warn(format_args!(
            "cannot tell systemd that we are ready: {error}"
        ));
    }

    fd::poll(&mut [Watch::read(&session.signals)], None)?;
    session.signals.take();
    session.host.hurry();
    Ok(session.finish(Some(server), None))
}

fn announce(host: &Host, server: &Server) {
    let setup = host.setup();
    let mut offer = match &setup.sandbox {
        Some(sandbox) => sandbox.workspace.display().to_string(),
        None => "tools".into(),
    };
    if let Some(local) = setup.local() {
        offer.push_str(&format!(" with isolation {}", name_of(local.isolation)));
    }

    let socket = quote(&server.path().to_string_lossy());
    let example = format!("vibe -p \"your task\" --auto-approve --agent-socket {socket}");
    say(format_args!("Serving {offer}. In another terminal:"));
    say_unfolded(format!("\n  {example}\n"));
}
