//! What every serving subcommand has around its host: signals, live lines, and the owner's controls.

use super::args::Args;
use super::config::{Config, On, Then};
use super::text::say;
use super::timeline::Timeline;
use crate::control::Control;
use crate::error::Result;
use crate::outcome::{RunEnd, RunOutcome};
use crate::sys::fd::{self, Watch};
use crate::sys::signal::{self, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTTIN, SIGXFSZ, Signals};
use crate::{Host, HostBuilder, Server};
use std::cell::Cell;
use std::os::fd::AsFd;

pub(super) type Assemble<'a> = Box<dyn FnOnce() -> Result<HostBuilder> + 'a>;

pub(super) struct Session {
    pub(super) host: Host,
    /// Those that ask us to stop.
    pub(super) signals: Signals,
    pub(super) quiet: bool,
    /// Whether one of them has been passed on.
    pub(super) interrupted: Cell<bool>,
    _control: Option<Control>,
}

impl Session {
    /// `assemble` starts the sandbox. With `live`, each call is shown on stderr.
    pub(super) fn start(
        args: &Args,
        config: &Config,
        live: bool,
        assemble: Assemble,
    ) -> Result<Self> {
        let (signals, quiet) = (take_signals()?, args.has("--quiet"));
        let host = interruptibly(&signals, || {
            let mut builder = assemble()?
                .journal_sync(config.journal_sync)
                .journal_contents(config.journal_contents);
            if let Some(journal) = &config.journal {
                builder = builder.journal(journal);
            }
            if live && !quiet {
                let mut timeline = Timeline::live();
                builder =
                    builder.on_record(move |record| timeline.lines(record).iter().for_each(say));
            }
            builder.build()
        })?;
        // Only now, so that the processes started above keep the limit that the user gave.
        let _ = crate::sys::rights::raise_open_files();
        let patterns = config
            .rules
            .iter()
            .filter(|rule| matches!(rule.on, On::Tool))
            .filter_map(|rule| rule.pattern.as_deref());
        for pattern in patterns.filter(|pattern| !pattern.starts_with("agent.") && *pattern != "*")
        {
            if !host
                .gate()
                .tools()
                .iter()
                .any(|tool| crate::host::glob(pattern, &tool.full_name()))
            {
                say(format_args!(
                    "warning: the rule for the tool {pattern:?} matches none; a tool's name is namespace.name"
                ));
            }
        }
        let control = config
            .control
            .as_ref()
            .map(|path| Control::bind(&host, path))
            .transpose()?;
        if config.rules.iter().any(|rule| rule.then == Then::Ask)
            && !super::terminal::start(&host)
            && control.is_none()
        {
            say(
                "warning: there is no terminal and no --control, so what the rules ask about will be denied",
            );
        }
        Ok(Self {
            host,
            signals,
            quiet,
            interrupted: Cell::new(false),
            _control: control,
        })
    }

    /// Ends the run. A fault in doing so is told, and makes a finished run an infrastructure failure.
    /// `exited` is the code of the agent or the command, if we started one.
    pub(super) fn finish(self, server: Option<Server>, exited: Option<u8>) -> u8 {
        let outcome = |code| match code {
            _ if self.host.gate().end_message().is_some() => RunOutcome::Cancelled,
            _ if self.interrupted.get() => RunOutcome::Interrupted,
            super::FINISHED => RunOutcome::Completed,
            _ => RunOutcome::Failed,
        };
        let record = exited.map(|code| RunEnd {
            exit_code: Some(code.into()),
            ..RunEnd::new(outcome(code))
        });
        let closed = self
            .host
            .gate()
            .close(std::time::Duration::ZERO, record)
            .inspect_err(|error| say(format_args!("error: {error}")));
        drop(server);
        exited
            .filter(|&code| code != super::FINISHED)
            .unwrap_or(if closed.is_ok() {
                super::FINISHED
            } else {
                super::INFRASTRUCTURE
            })
    }
}

/// Must come before any thread is started, so that all of them block the signals.
fn take_signals() -> Result<Signals> {
    // Under nohup a hang-up is to be ignored, but a blocked signal would still be delivered.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok())
        .unwrap_or(0);
    let stops: Vec<_> = [SIGINT, SIGTERM, SIGQUIT]
        .into_iter()
        .chain((ignored & 1 == 0).then_some(SIGHUP))
        .collect();
    // The last two become errors of the write or read that would raise them.
    signal::block_only(&[&stops[..], &[SIGXFSZ, SIGTTIN]].concat())?;
    Ok(Signals::new(&stops)?)
}

/// Starting can take a while, with a far side or a slow MCP server. A signal ends it; the warden cleans up.
fn interruptibly<T>(signals: &Signals, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (starting, _until_started) = std::io::pipe()?;
    let signals = signals.as_fd().try_clone_to_owned()?;
    crate::sys::thread("starting", move || {
        let mut watches = [Watch::read(&starting), Watch::read(&signals)];
        if fd::poll(&mut watches, None).is_ok() && !watches[0].ready() {
            std::process::exit(super::LIMIT.into());
        }
    })?;
    work()
}
