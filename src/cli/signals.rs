//! Catches the signals that ask the command to stop.

use super::exit::Exit;
use super::suspend::answer_ctrl_z;
use super::telling::write_result_of_signal;
use crate::Host;
use crate::call::after;
use crate::error::Result;
use crate::sys::fd::{self, Watch};
use crate::sys::signal::{
    self, SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1,
    SIGUSR2, SIGWINCH, SIGXFSZ, Signals,
};
use crate::sys::thread;
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

const INTERRUPT_AGAIN_AFTER: Duration = Duration::from_millis(20);

/// These would end us before a terminal in raw mode is restored.
const STOPS_IN_RAW_MODE: [i32; 3] = [SIGALRM, SIGUSR1, SIGUSR2];

/// Must come before any thread is started, so that all of them block the signals.
pub(super) fn catch_stop_signals() -> Result<Signals> {
    let stops = catch(&[], &[SIGTSTP])?;
    answer_ctrl_z()?;
    Ok(stops)
}

/// As [`catch_stop_signals`], for a process whose terminal is in raw mode for as long as commands
/// run. Ctrl-Z is then a byte for the shell, and a SIGTSTP was sent on purpose.
pub(super) fn catch_signals_for_shell() -> Result<Signals> {
    // The shell's own thread takes these two.
    catch(&STOPS_IN_RAW_MODE, &[SIGWINCH, SIGCONT])
}

/// As [`catch_signals_for_shell`], but the agent may work before and after the terminal is raw.
#[cfg(any(feature = "codex", feature = "acp"))]
pub(super) fn catch_signals_for_tui() -> Result<Signals> {
    let stops = catch(&STOPS_IN_RAW_MODE, &[SIGWINCH, SIGCONT, SIGTSTP])?;
    answer_ctrl_z()?;
    Ok(stops)
}

fn catch(more_stops: &[i32], more_blocked: &[i32]) -> Result<Signals> {
    let mut stops = vec![SIGINT, SIGTERM, SIGQUIT];
    stops.extend(more_stops);
    // Under nohup a hang-up is to be ignored, but a blocked signal would still be delivered.
    if !is_ignored(SIGHUP) {
        stops.push(SIGHUP);
    }

    // Blocked, these two become errors of the write or read that would raise them.
    let mut blocked = vec![SIGXFSZ, SIGTTIN];
    // In the background it would stop us, and not the commands. Those start with nothing blocked.
    blocked.push(SIGTTOU);
    blocked.extend(more_blocked);
    blocked.extend(&stops);

    signal::block_only(&blocked)?;
    Ok(Signals::new(&stops)?)
}

fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    for line in status.lines() {
        if let Some(hex) = line.strip_prefix("SigIgn:")
            && let Ok(mask) = u64::from_str_radix(hex.trim(), 16)
        {
            // The lowest bit stands for signal 1.
            return mask & (1 << (signal - 1)) != 0;
        }
    }
    false
}

/// Interrupts the host with each signal that comes during `work`, once. Returns the last of them
/// too.
pub(super) fn passing_signals_on<T>(
    host: &Host,
    signals: &Signals,
    work: impl FnOnce() -> T,
) -> Result<(T, Option<i32>)> {
    // The pipe becomes readable when its other end is closed.
    let (done, open_while_working) = io::pipe()?;

    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name("signals".into());
        let watcher = builder.spawn_scoped(scope, || pass_on_until(&done, host, signals))?;

        let result = work();
        drop(open_while_working);
        Ok((result, watcher.join().unwrap_or_default()))
    })
}

fn pass_on_until(done: &io::PipeReader, host: &Host, signals: &Signals) -> Option<i32> {
    let mut last = None;
    let mut unheard = None;

    loop {
        let mut watches = [Watch::read(done), Watch::read(signals)];
        let retry_at = unheard.map(|_| after(INTERRUPT_AGAIN_AFTER));
        let has_failed = fd::poll(&mut watches, retry_at).is_err();
        let [work_is_done, _] = &watches;
        if has_failed || work_is_done.ready() {
            return last;
        }

        if let Some(signal) = signals.take() {
            host.hurry();
            last = Some(signal);
            unheard = Some(signal);
        }
        // An interrupt reaches only what runs already, and the work may not have begun.
        unheard.take_if(|signal| host.try_interrupt(*signal));
    }
}

/// Starting can take a while, with a far side or a slow MCP server. A signal that comes during
/// `start` ends this process, and the warden cleans up.
pub(super) fn exiting_on_signal<T>(
    signals: &Signals,
    start: impl FnOnce() -> Result<T>,
) -> Result<T> {
    // The pipe becomes readable when this function returns, and so closes the other end.
    let (started, _open_while_starting) = io::pipe()?;
    let signals = signals.as_fd().try_clone_to_owned()?;

    thread("starting", move || {
        let mut watches = [Watch::read(&started), Watch::read(&signals)];
        let has_woken = fd::poll(&mut watches, None).is_ok();

        let [start_is_over, _] = &watches;
        if has_woken && !start_is_over.ready() {
            write_result_of_signal(Exit::LIMIT);
            std::process::exit(Exit::LIMIT.code());
        }
    })?;
    start()
}
