//! Prints results on stdout, and messages on stderr.

use super::inert::inert;
use super::keyboard;
use super::open_line::make_room_for_message;
use crate::error::Result;
use crate::sys::thread;
use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::time::Duration;

const WAIT_FOR_READER: Duration = Duration::from_secs(2);

/// Prints a result. Whatever it holds of an agent's text must be inert already.
pub(super) fn print(result: impl Display) -> Result<()> {
    writeln!(stdout(), "{result}")?;
    Ok(())
}

/// Prints a message, with each of its lines made inert.
pub(super) fn say(message: impl Display) {
    let may_be_raw = keyboard::may_be_raw() && stderr().is_terminal();
    let line_end = if may_be_raw { "\r\n" } else { "\n" };

    let mut text = String::new();
    for line in message.to_string().split('\n') {
        text.push_str(&inert(line));
        text.push_str(line_end);
    }

    make_room_for_message();
    // There is nobody to tell if stderr is closed.
    let _ = stderr().write_all(text.as_bytes());
}

/// For a last message. A stderr that nobody reads must not keep the command from ending.
pub(super) fn say_without_hanging(message: String) {
    let (alive, done) = crossbeam_channel::bounded::<()>(0);
    let _ = thread("last-message", move || {
        say(message);
        drop(alive);
    });
    let _ = done.recv_timeout(WAIT_FOR_READER);
}

pub(super) fn warn(warning: impl Display) {
    say(format_args!("warning: {warning}"));
}
