//! Catches the signals that ask the command to stop.

use super::exit::Exit;
use crate::Host;
use crate::call::after;
use crate::error::Result;
use crate::sys::fd::{self, Watch};
use crate::sys::signal::{self, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTTIN, SIGXFSZ, Signals};
use crate::sys::thread;
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

const INTERRUPT_AGAIN_AFTER: Duration = Duration::from_millis(20);

/// Must come before any thread is started, so that all of them block the signals.
pub(super) fn catch_stop_signals() -> Result<Signals> {
    let mut stops = vec![SIGINT, SIGTERM, SIGQUIT];
    // Under nohup a hang-up is to be ignored, but a blocked signal would still be delivered.
    if !is_ignored(SIGHUP) {
        stops.push(SIGHUP);
    }

    // Blocked, these two become errors of the write or read that would raise them.
    let mut blocked = vec![SIGXFSZ, SIGTTIN];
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
            std::process::exit(Exit::LIMIT.code());
        }
    })?;
    start()
}

/// Has a signal kill the host's command while `work` runs it. The signal is left to be taken.
pub(super) fn interrupting_on_signal<T>(
    host: &Host,
    signals: &Signals,
    work: impl FnOnce() -> T,
) -> Result<T> {
    let (done, open_while_working) = io::pipe()?;
    let signals = signals.as_fd().try_clone_to_owned()?;
    let host = host.clone();

    let watcher = thread("signals", move || {
        let _ = fd::poll(&mut [Watch::read(&done), Watch::read(&signals)], None);

        // An interrupt reaches only what runs already, and the work may not have begun.
        while !fd::is_ready(Watch::read(&done)) {
            host.interrupt(SIGINT);
            let _ = fd::poll(
                &mut [Watch::read(&done)],
                Some(after(INTERRUPT_AGAIN_AFTER)),
            );
        }
    })?;

    let result = work();
    drop(open_while_working);
    let _ = watcher.join();
    Ok(result)
}
