//! Prints results on stdout, and messages on stderr.

use super::held_lines;
use super::inert::inert;
use super::stdout::print_text;
use super::wrap::fold;
use crate::error::Result;
use crate::sys::{thread, tty};
use std::fmt::Display;
use std::io::stderr;
use std::time::Duration;

const WAIT_FOR_READER: Duration = Duration::from_secs(2);
/// How much further in than its line a continuing row begins.
const FOLD_INDENT: usize = 4;

/// Prints a result. Whatever it holds of an agent's text must be inert already.
pub(in crate::cli) fn print(result: impl Display) -> Result<()> {
    print_text(&format!("{result}\n"))
}

/// Prints a message, with each of its lines made inert. While a question is open, it comes later.
pub(in crate::cli) fn say(message: impl Display) {
    say_unfolded(folded(&message.to_string()));
}

/// For a message with a command to copy, which a line break would cut in two.
pub(in crate::cli) fn say_unfolded(message: String) {
    held_lines::write_or_hold(message);
}

/// Breaks a message's lines between words, if stderr is a terminal. A continuing row is indented,
/// so that an agent's text in it cannot pass for a line of ours.
pub(in crate::cli) fn folded(message: &str) -> String {
    let Some((columns, _)) = tty::size(&stderr()) else {
        return message.into();
    };

    let mut lines = Vec::new();
    for line in message.split('\n') {
        let margin = line.len() - line.trim_start_matches(' ').len();
        let indent = (margin + FOLD_INDENT).min(columns / 2);
        lines.push(fold(&inert(line), indent.max(1), columns).join("\n"));
    }
    lines.join("\n")
}

/// For a last message. A stderr that nobody reads must not keep the command from ending.
pub(in crate::cli) fn say_without_hanging(message: String) {
    say_unfolded_without_hanging(folded(&message));
}

pub(in crate::cli) fn say_unfolded_without_hanging(message: String) {
    without_hanging(Box::new(|| say_unfolded(message)));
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

pub(in crate::cli) fn say_error(error: impl Display) {
    say(labelled("error", &error));
}

pub(in crate::cli) fn warn(warning: impl Display) {
    say(labelled("warning", &warning));
}

/// For a last warning, or one from a thread that calls may be waiting for.
pub(in crate::cli) fn warn_without_hanging(warning: String) {
    say_without_hanging(labelled("warning", &warning));
}

/// A message may quote a file's name or a program's last words. Only its help begins a new line.
fn labelled(label: &str, message: &dyn Display) -> String {
    let message = message.to_string();
    match message.rsplit_once("\nhelp: ") {
        Some((cause, help)) => format!("{label}: {}\nhelp: {}", indented(cause), indented(help)),
        None => format!("{label}: {}", indented(&message)),
    }
}

/// Indents each line but the first, so that none can pass for a message of its own.
pub(in crate::cli) fn indented(text: &str) -> String {
    text.replace('\n', "\n  ")
}
