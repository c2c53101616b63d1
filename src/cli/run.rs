//! `run`.

use super::args::Args;
use super::config::Config;
use super::session::Session;
use super::text::say;
use crate::Server;
use crate::call::{Call, after};
use crate::error::{Error, Result};
use crate::plan::REPLY_TIMEOUT;
use crate::process::{Child, Program, Runner, exit_code};
use crate::sys::fd::{self, Watch};
use crate::sys::signal::{SIGKILL, SIGTERM};
use std::io::{sink, stderr, stdin, stdout};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

/// After an abort the agent gets this long to learn of it from us, and then to obey SIGTERM.
const GRACE: Duration = Duration::from_secs(5);

pub(super) fn main(args: Args) -> Result<u8> {
    let (name, arguments) = args
        .rest
        .split_first()
        .ok_or_else(|| args.mistake("run needs the agent's command line"))?;
    let mut agent = Program::new(name);
    agent.resolve().map_err(|error| match Path::new(name).ends_with("vibe") {
        true => error.help(
            "install Vibe with `uv tool install mistral-vibe` or `pipx install mistral-vibe`; it needs Python 3.12+",
        ),
        false => error,
    })?;
    let config = Config::load(&args)?;
    // Under the one runner, so that the agent and its children do not outlive us either.
    let runner = Runner::unconfined()?;
    let session = Session::start(&args, &config, true, Box::new(|| config.assemble(&|_| {})))?;
    // Before its arguments are added, which are a prompt and not files to run.
    session
        .host
        .gate()
        .local()
        .map_or(Ok(()), |sandbox| sandbox.secure(&mut agent))?;
    let server = Server::bind_private(&session.host)?;

    let socket = server.path().to_string_lossy();
    let filled = |word: &std::ffi::OsString| {
        word.to_str()
            .filter(|word| word.contains("{socket}"))
            .map(|word| word.replace("{socket}", &socket))
    };
    agent = agent.args(
        arguments
            .iter()
            .map(|word| filled(word).map_or_else(|| word.clone(), Into::into)),
    );
    if arguments.iter().all(|word| filled(word).is_none()) {
        agent = agent.args(["--agent-socket", &socket]);
    }
    let mut child = runner.launch(
        &agent.job(),
        &[stdout().as_fd(), stderr().as_fd(), stdin().as_fd()],
    )?;
    let aborted = wait(&session, &child)?;
    let status = child
        .pump(&Call::within(REPLY_TIMEOUT), &mut sink(), &mut sink())
        .map_err(|error| Error::sandbox(error.to_string()))?;
    drop(child);
    let code = match session.host.gate().end_message().filter(|_| aborted) {
        Some(message) if session.quiet => {
            (say(format_args!("aborted: {message}")), super::ABORTED).1
        }
        Some(_) => super::ABORTED,
        None => exit_code(status) as u8,
    };
    Ok(session.finish(Some(server), Some(code)))
}

/// Waits for the agent to exit, forwarding signals. Returns whether the run was aborted.
fn wait(session: &Session, agent: &Child) -> Result<bool> {
    let (mut aborted, mut next_signal) = (false, None);
    loop {
        let ended = Some(session.host.gate().ended()).filter(|_| !aborted);
        let mut watches = [
            Watch::read(agent),
            Watch::read(&session.signals),
            Watch::read_if(ended),
        ];
        let on_time = fd::poll(&mut watches, next_signal.map(|(_, when)| when))?;
        aborted |= watches[2].ready();
        if watches[0].ready() {
            return Ok(aborted);
        } else if let Some(signal) = session.signals.take() {
            session.interrupted.set(true);
            agent.signal(signal);
            next_signal = next_signal.or(Some((SIGKILL, after(6 * GRACE))));
        } else if let Some((signal, _)) = next_signal.filter(|_| !on_time) {
            agent.signal(signal);
            next_signal = Some((SIGKILL, after(GRACE)));
        }
        if watches[2].ready() {
            next_signal = Some((SIGTERM, after(GRACE)));
        }
    }
}
