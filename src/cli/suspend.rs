//! Answers Ctrl-Z. It would stop only this process, which keeps the clocks and the stop button,
//! while commands went on. So it stops nothing, and a line says so.

use super::printing::output::say;
use crate::error::Result;
use crate::sys::fd::{self, Watch};
use crate::sys::signal::{SIGTSTP, Signals};
use crate::sys::{thread, tty};
use std::fs::File;
use std::time::Duration;

/// The terminal has shown `^Z` on the line where this begins.
const NOTICE: &str = "\nCtrl-Z pauses nothing: the run goes on. Ctrl-C stops it.";
/// For a pager to stop itself, and for the owner's shell to take the terminal if it is going to.
const SETTLING_TIME: Duration = Duration::from_millis(200);

/// SIGTSTP must be blocked already.
pub(super) fn answer_ctrl_z() -> Result<()> {
    let signals = Signals::new(&[SIGTSTP])?;

    thread("ctrl-z", move || {
        while fd::poll(&mut [Watch::read(&signals)], None).is_ok() {
            signals.take();
            // First, because the line may go into a pipe whose reader has stopped.
            wake_pipeline();
            say(NOTICE);
        }
    })?;
    Ok(())
}

/// The key has stopped the rest of our job, such as a `tee`. The owner's shell waits for the whole
/// job to stop, and we would soon wait for `tee`.
fn wake_pipeline() {
    std::thread::sleep(SETTLING_TIME);

    // Where a script has started us, the shell has seen that stop, and `fg` is the owner's to type.
    if let Ok(terminal) = File::open("/dev/tty")
        && !tty::is_in_background(&terminal)
    {
        tty::continue_own_job();
    }
}
