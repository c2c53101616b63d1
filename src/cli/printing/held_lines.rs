//! Writes our messages on stderr, and keeps them back while a question is on the screen. They would
//! scroll it away, and put the agent's text where the owner looks for ours.
//!
//! A process has one screen, and so this state is global.

use super::inert::inert;
use super::open_line::make_room_for_message;
use crate::cli::terminal::keyboard;
use crate::sys::lock;
use std::io::{IsTerminal, Write, stderr};
use std::sync::Mutex;

const MAX_MESSAGES: usize = 1000;

static HELD: Mutex<Option<Held>> = Mutex::new(None);

#[derive(Default)]
struct Held {
    messages: Vec<String>,
    missed: u64,
}

/// `is_open` is asked under the lock, so that nothing is held once the run's end has released it.
pub(in crate::cli) fn hold_if(is_open: &dyn Fn() -> bool) {
    let mut held = lock(&HELD);
    if stderr().is_terminal() && is_open() {
        held.get_or_insert_default();
    }
}

/// It does not wait, since whoever has the lock may be writing what was held.
pub(in crate::cli) fn may_hold_any() -> bool {
    !HELD.try_lock().is_ok_and(|held| held.is_none())
}

pub(in crate::cli) fn write_or_hold(message: String) {
    let mut held = lock(&HELD);
    match &mut *held {
        Some(held) if held.messages.len() < MAX_MESSAGES => held.messages.push(message),
        Some(held) => held.missed += 1,
        None => {
            // A stderr that nobody reads must not hold up the next question.
            drop(held);
            write(&message);
        }
    }
}

pub(in crate::cli) fn release() {
    // The lock is kept, so that no later message comes before these.
    let mut held = lock(&HELD);
    let Some(Held { messages, missed }) = held.take() else {
        return;
    };

    messages.iter().for_each(|message| write(message));
    if missed > 0 {
        write(&format!("({missed} more lines came during the question)"));
    }
}

fn write(message: &str) {
    let may_be_raw = keyboard::may_be_raw() && stderr().is_terminal();
    let line_end = if may_be_raw { "\r\n" } else { "\n" };

    let mut text = String::new();
    for line in message.split('\n') {
        text.push_str(&inert(line));
        text.push_str(line_end);
    }

    make_room_for_message();
    // There is nobody to tell if stderr is closed.
    let _ = stderr().write_all(text.as_bytes());
}
