//! Prints results on stdout, and messages on stderr.

use super::held_lines;
use crate::error::Result;
use crate::sys::thread;
use std::fmt::Display;
use std::io::{Write, stdout};
use std::time::Duration;

const WAIT_FOR_READER: Duration = Duration::from_secs(2);

/// Prints a result. Whatever it holds of an agent's text must be inert already.
pub(in crate::cli) fn print(result: impl Display) -> Result<()> {
    writeln!(stdout(), "{result}")?;
    Ok(())
}

/// Prints a message, with each of its lines made inert. While a question is open, it comes later.
pub(in crate::cli) fn say(message: impl Display) {
    held_lines::write_or_hold(message.to_string());
}

/// For a last message. A stderr that nobody reads must not keep the command from ending.
pub(in crate::cli) fn say_without_hanging(message: String) {
    without_hanging(Box::new(|| say(message)));
}

/// For when no answer counts any more. The process may end before an open question has noticed.
pub(in crate::cli) fn say_what_is_held() {
    if held_lines::may_hold_any() {
        without_hanging(Box::new(held_lines::release));
    }
}

fn without_hanging(write: Box<dyn FnOnce() + Send>) {
    let (alive, done) = crossbeam_channel::bounded::<()>(0);
    let _ = thread("last-message", move || {
        write();
        drop(alive);
    });
    let _ = done.recv_timeout(WAIT_FOR_READER);
}

pub(in crate::cli) fn warn(warning: impl Display) {
    say(format_args!("warning: {warning}"));
}

/// For a last warning, or one from a thread that calls may be waiting for.
pub(in crate::cli) fn warn_without_hanging(warning: String) {
    say_without_hanging(format!("warning: {warning}"));
}
