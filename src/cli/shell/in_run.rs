//! `shell --run`: the user's shell in the sandbox of a live run, whose host is another process.
//!
//! ```text
//! owner's terminal, raw ── feed ──> master ═ slave: the shell
//!                       <── a pipe ── the host ──┘
//! ```

use super::owners_shell::{choose_shell, require_terminal, terminal_variables};
use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::signals::catch_signals_for_shell;
use crate::cli::terminal::feed::{AtEnd, Feed};
use crate::cli::terminal::screen::{Screen, connect, disconnect};
use crate::cli::which_run::live_socket;
use crate::control::{self, ControlRequest, FarShell};
use crate::error::{Error, Result};
use crate::sys::fd::{self, Watch};
use crate::sys::signal::{SIGHUP, SIGPIPE, Signals};
use crate::sys::thread;
use std::io;
use std::path::Path;
use std::sync::Arc;

/// How the shell has ended, as far as we can tell.
enum End {
    Exited(i32),
    /// We have hung up on it, for this signal or for what it stands for.
    Left(i32),
}

pub(super) fn main(args: &Args) -> Result<Exit> {
    if let Some(flag) = args.given_flags().find(|&flag| flag != "--run") {
        let cause = format!("--run excludes {flag}, because that run's sandbox is set up already");
        return Err(args.mistake(cause));
    }
    require_terminal()?;
    let socket = live_socket(args)?;
    let request = shell_request(&socket);

    let signals = catch_signals_for_shell()?;
    let shell = Arc::new(FarShell::ask(&socket, &request)?);
    let for_feed = shell.clone();
    let feed = Feed::stopping_by(Box::new(move || for_feed.hang_up()), AtEnd::HangUp)?;

    let end = attend(&shell, &feed, &signals);
    shell.hang_up();
    let has_lost_terminal = feed.stop().is_some();
    disconnect(!matches!(end, Ok(End::Exited(_))));

    match end {
        _ if has_lost_terminal => Ok(Exit::of_signal(SIGHUP)),
        Ok(End::Exited(code)) => Ok(Exit::of_process(code)),
        Ok(End::Left(signal)) => Ok(Exit::of_signal(signal)),
        Err(error) => Err(error),
    }
}

fn shell_request(socket: &Path) -> ControlRequest {
    let program = choose_shell(&|file| {
        let path = file.to_string_lossy().into();
        control::send(socket, &ControlRequest::Readable { path }, None).map(drop)
    });

    let variables = terminal_variables(&program).into_iter();
    let variables =
        variables.map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    ControlRequest::Shell {
        variables: variables.collect(),
        program,
    }
}

/// The work has a thread of its own, since a terminal that takes no output would hold off signals.
fn attend(shell: &Arc<FarShell>, feed: &Feed, signals: &Signals) -> Result<End> {
    // The pipe becomes readable when its other end is closed.
    let (done, open_while_working) = io::pipe()?;
    let (report, result) = crossbeam_channel::bounded(1);

    let shell = shell.clone();
    let feed = feed.clone();
    thread("screen", move || {
        let _ = report.send(show(&shell, feed));
        drop(open_while_working);
    })?;

    fd::poll(&mut [Watch::read(&done), Watch::read(signals)], None)?;
    if let Some(signal) = signals.take() {
        return Ok(End::Left(signal));
    }
    let lost = |_| Error::sandbox("the shell's screen was lost");
    result.recv().map_err(lost)?
}

fn show(shell: &FarShell, feed: Feed) -> Result<End> {
    let mut terminal = shell.terminal()?;
    connect(terminal.master, feed)?;
    shell.start();

    if io::copy(&mut terminal.output, &mut Screen::new()?).is_err() {
        return Ok(End::Left(SIGPIPE));
    }
    shell.exit_code().map(End::Exited)
}
