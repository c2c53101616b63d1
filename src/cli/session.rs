//! What each serving subcommand has around its host: signals, live lines and the owner's controls.

use super::args::Args;
use super::exit::Exit;
use super::host_setup::{build_and_warn, control_path, journal_path};
use super::inert::name_of;
use super::keeping::{enter_run, needs_own_socket, warn_without_hanging};
use super::live_lines::with_live_lines;
use super::output::{say, say_what_is_held, say_without_hanging, warn};
use super::refused::telling_of_refusals;
use super::signals::{catch_stop_signals, exiting_on_signal, passing_signals_on};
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
    /// Whether it ends by printing the journal's head.
    shows_head: bool,
    /// The name of the stage whose changes it ends by counting.
    stage: Option<String>,
    is_stage_new: bool,
    /// Its entry in the store of runs, if it has one.
    own_run: Option<OwnRun>,
    /// The command's own, once that is known.
    exit: Option<Exit>,
}

/// All that there is to say of a run that has ended.
pub(super) struct Ending {
    #[expect(dead_code, reason = "nothing prints it yet")]
    pub(super) id: String,
    pub(super) outcome: Outcome,
    /// `None` if the subcommand has returned an error.
    pub(super) exit: Option<Exit>,
    /// The agent's own text.
    pub(super) conversation: Option<String>,
    /// Whether `--run` will find it.
    #[expect(dead_code, reason = "nothing prints it yet")]
    pub(super) is_kept: bool,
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
        let stage = config.keys().stage.clone().filter(|_| !quiet);
        let is_stage_new = stage.as_deref().is_some_and(stage::is_new);

        let (host, own_run) = exiting_on_signal(&signals, || {
            let mut builder = start_sandbox()?;
            if shows_lines {
                builder = with_live_lines(builder, args.has("--verbose"));
            }
            if config.keys().sets_network() || config.keys().model_bridge.is_some() {
                builder = telling_of_refusals(builder);
            }
            build_and_keep(args, config, builder)
        })?;

        // Otherwise a mistyped name would pass for the stage that was meant.
        if let Some(name) = stage.as_deref().filter(|_| is_stage_new) {
            say(stage::opening(name, true));
        }

        // For our own connections. What we start keeps the limit that the user gave.
        let _ = raise_open_files();

        start_asking_owner(&host, args, config);

        // By the end, a TUI has given the screen back.
        let has_screen = shows_lines || (args.takes_and_has("--tui") && !quiet);
        let shows_head = has_screen && journal_path(args, config).is_some();

        Ok(Self {
            host,
            signals,
            quiet,
            interrupted: false,
            shows_lines,
            shows_head,
            stage,
            is_stage_new,
            own_run,
            exit: None,
        })
    }

    /// Whether the run is in the store.
    pub(super) fn is_kept(&self) -> bool {
        self.own_run.is_some()
    }

    /// A new one has been named already.
    pub(super) fn name_resumed_stage(&self) {
        if let Some(name) = self.stage.as_deref().filter(|_| !self.is_stage_new) {
            say(stage::opening(name, false));
        }
    }

    /// Runs the agent, and passes our signals on to it.
    pub(super) fn run(&self, agent: Agent) -> Result<Report> {
        let (ran, _) = passing_signals_on(&self.host, &self.signals, || self.host.run(agent))?;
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
            say(format_args!("error: {error}"));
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
        self.exit = Some(exit);
        exit
    }

    /// The host must be closed.
    fn ending(&self) -> Ending {
        let end = self.host.run_end();
        Ending {
            id: self.host.status().run_id().into(),
            outcome: end.as_ref().map_or(Outcome::Unknown, |end| end.outcome),
            exit: self.exit,
            conversation: end.and_then(|end| end.conversation),
            is_kept: self.is_kept(),
        }
    }

    fn note_in_store(&mut self, ending: &Ending) {
        let Some(run) = self.own_run.take() else {
            return;
        };

        let noted = run.end(
            name_of(ending.outcome),
            ending.exit.map(Exit::code),
            ending.conversation.as_deref(),
        );
        if let Err(error) = noted {
            warn_without_hanging(error.to_string());
        }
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

// Here, so that these are told however the subcommand ends.
impl Drop for Session {
    fn drop(&mut self) {
        // Usually the host is closed already, and its fault has been told.
        let _ = self.host.shutdown(Duration::ZERO);
        say_what_is_held();
        let ending = self.ending();
        self.note_in_store(&ending);
        super::place::warn_of_strays(&self.host);

        if self.shows_head
            && let Some(head) = self.host.status().head()
        {
            say_without_hanging(format!("journal head: {head}"));
        }
        if let Some(name) = &self.stage {
            say_without_hanging(stage::summary(name));
        }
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
    if !asks_on_terminal && !asks_on_socket {
        warn(
            "there is no terminal and no --control, \
              so what needs your approval will be denied",
        );
    }
}
