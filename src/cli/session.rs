//! What each serving subcommand has around its host: signals, live lines and the owner's controls.

use super::args::Args;
use super::closing::{Closing, Voice};
use super::exit::Exit;
use super::host_setup::{build_and_warn, control_path};
use super::keeping::{enter_run, needs_own_socket};
use super::printing::output::{say, say_error, warn};
use super::records::live_lines::with_live_lines;
use super::refused::telling_of_refusals;
use super::signals::{catch_stop_signals, exiting_on_signal, passing_signals_on};
use super::telling::{Tallying, guard_result, opening, wants_result};
use super::{stage, terminal};
use crate::config::Config;
use crate::error::Result;
use crate::runs::OwnRun;
use crate::sys::rights::raise_open_files;
use crate::sys::signal::Signals;
use crate::{Agent, Host, HostBuilder, Outcome, Report, Server};
use std::time::Duration;

/// Whether each call is shown on stderr as it happens. `--quiet` hides them in any case.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CallLines {
    Shown,
    Hidden,
}

pub(super) struct Session {
    pub(super) host: Host,
    /// Those that ask us to stop.
    pub(super) signals: Signals,
    pub(super) quiet: bool,
    /// Whether one of the signals has been passed on.
    pub(super) interrupted: bool,
    /// Whether it prints live lines.
    shows_lines: bool,
    /// Until the run's end has been told.
    closing: Option<Closing>,
}

impl Session {
    /// `start_sandbox` is called once signals are caught, because it starts threads.
    pub(super) fn start(
        args: &Args,
        config: &Config,
        call_lines: CallLines,
        start_sandbox: impl FnOnce() -> Result<HostBuilder>,
    ) -> Result<Self> {
        Self::start_with(
            catch_stop_signals()?,
            args,
            config,
            call_lines,
            start_sandbox,
        )
    }

    /// For a subcommand that has caught its own choice of signals.
    pub(super) fn start_with(
        signals: Signals,
        args: &Args,
        config: &Config,
        call_lines: CallLines,
        start_sandbox: impl FnOnce() -> Result<HostBuilder>,
    ) -> Result<Self> {
        let quiet = args.has("--quiet");
        let shows_lines = call_lines == CallLines::Shown && !quiet;
        let voice = Voice::of(args);
        let stage = config.keys().stage.as_deref().filter(|_| !quiet);
        let stage = stage.map(|name| (name, stage::is_new(name)));
        let tallying = Tallying::default();

        let (host, own_run) = exiting_on_signal(&signals, || {
            let mut builder = start_sandbox()?;
            guard_result(&builder)?;

            if voice == Voice::Full || wants_result(args) {
                builder = tallying.attach(builder);
            }
            if shows_lines {
                builder = with_live_lines(builder, args.has("--verbose"));
            }
            if config.keys().sets_network() || config.keys().model_bridge.is_some() {
                builder = telling_of_refusals(builder);
            }
            build_and_keep(args, config, builder)
        })?;

        if voice == Voice::Full {
            say(opening(&host, stage));
        } else if let Some((name, is_new)) = stage
            && (is_new || args.subcommand() == "shell")
        {
            // Otherwise a mistyped name would pass for the stage that was meant.
            say(stage::opening(name, is_new));
        }

        // For our own connections. What we start keeps the limit that the user gave.
        let _ = raise_open_files();

        start_asking_owner(&host, args, config);

        Ok(Self {
            host,
            signals,
            quiet,
            interrupted: false,
            shows_lines,
            closing: Some(Closing::new(args, config, tallying, own_run)),
        })
    }

    /// Whether the run is in the store.
    pub(super) fn is_kept(&self) -> bool {
        self.closing.as_ref().is_some_and(|it| it.own_run.is_some())
    }

    /// Keeps the agent's answer for `--result`.
    pub(super) fn note_answer(&mut self, report: &Report) {
        if let Some(closing) = &mut self.closing {
            closing.answer = Some(report.answer().to_owned()).filter(|text| !text.is_empty());
        }
    }

    /// Runs the agent, and passes our signals on to it.
    pub(super) fn run(&self, agent: Agent) -> Result<Report> {
        self.attend(|| self.host.run(agent))
    }

    /// Passes our signals on while `work` takes an agent to its end.
    pub(super) fn attend(&self, work: impl FnOnce() -> Result<Report>) -> Result<Report> {
        let (ran, _) = passing_signals_on(&self.host, &self.signals, work)?;
        ran
    }

    /// For a report of a cancelled run.
    pub(super) fn tell_of_abort(&self, report: &Report) {
        // Otherwise the live lines have shown it.
        if !self.shows_lines {
            say(format_args!(
                "aborted: {}",
                report.cause().unwrap_or_default()
            ));
        }
    }

    /// Ends the run. A fault in doing so is told, and makes a finished run an infrastructure
    /// failure. `exited` is the code of the agent or the command, if we started one.
    pub(super) fn finish(self, server: Option<Server>, exited: Option<Exit>) -> Exit {
        let close = || match exited {
            Some(exit) => self.host.finish(self.outcome(exit), Some(exit.code())),
            None => self.host.shutdown(Duration::ZERO),
        };
        // A stage's git can hold the close up, until a signal comes.
        let closed = match passing_signals_on(&self.host, &self.signals, close) {
            Ok((closed, _)) => closed,
            Err(_) => close(),
        };
        let mut exit = exited.unwrap_or(Exit::FINISHED);

        if let Err(error) = closed {
            say_error(&error);
            if exit == Exit::FINISHED {
                exit = Exit::INFRASTRUCTURE;
            }
        }

        // The server has stayed until now, to answer the calls that the closing has cancelled.
        drop(server);
        self.end_with(exit)
    }

    /// For a subcommand that has closed the host itself.
    pub(super) fn end_with(mut self, exit: Exit) -> Exit {
        self.conclude(Some(exit)).unwrap_or(exit)
    }

    fn conclude(&mut self, exit: Option<Exit>) -> Option<Exit> {
        // Usually the host is closed already, and its fault has been told.
        let _ = self.host.shutdown(Duration::ZERO);
        self.closing.take()?.conclude(&self.host, exit)
    }

    fn outcome(&self, exit: Exit) -> Outcome {
        if self.interrupted {
            Outcome::Interrupted
        } else if exit == Exit::FINISHED {
            Outcome::Completed
        } else {
            Outcome::Failed
        }
    }
}

// For a subcommand that returns an error.
impl Drop for Session {
    fn drop(&mut self) {
        self.conclude(None);
    }
}

fn build_and_keep(
    args: &Args,
    config: &Config,
    builder: HostBuilder,
) -> Result<(Host, Option<OwnRun>)> {
    let (builder, own_run) = enter_run(args, config, builder)?;

    match build_and_warn(builder) {
        Ok(host) => Ok((host, own_run)),
        Err(error) => {
            if let Some(run) = own_run {
                run.discard();
            }
            Err(error)
        }
    }
}

/// Asks on the terminal, if the config asks.
fn start_asking_owner(host: &Host, args: &Args, config: &Config) {
    // An editor or a TUI is asked instead, and the terminal may be the one that it draws on.
    let asks_client = args.takes_and_has("--editor") || args.takes_and_has("--tui");
    if !config.keys().asks_owner() || asks_client {
        return;
    }

    let asks_on_terminal = terminal::start_asking(host);
    let asks_on_socket = control_path(args, config).is_some() || needs_own_socket(args, config);
    if asks_on_terminal || asks_on_socket {
        return;
    }

    // Most commands are asked nothing, and the denial of one that is gives the cause at once.
    if args.subcommand() != "exec" {
        warn(
            "there is no terminal and no --control, \
              so what needs your approval will be denied",
        );
    }
}
