//! Keeps the live lines back while a question is on the screen. They would scroll it away, and put
//! the agent's text where the owner looks for ours.
//!
//! A process has one screen, and so this state is global.

use super::output::say;
use crate::sys::lock;
use std::io::{IsTerminal, stderr};
use std::sync::Mutex;

const MAX_LINES: usize = 1000;

static HELD: Mutex<Option<Held>> = Mutex::new(None);

#[derive(Default)]
struct Held {
    lines: Vec<String>,
    missed: u64,
}

pub(super) fn hold() {
    if stderr().is_terminal() {
        lock(&HELD).get_or_insert_default();
    }
}

pub(super) fn say_or_hold(line: String) {
    let mut held = lock(&HELD);
    match &mut *held {
        Some(held) if held.lines.len() < MAX_LINES => held.lines.push(line),
        Some(held) => held.missed += 1,
        None => {
            // A stderr that nobody reads must not hold up the next question.
            drop(held);
            say(line);
        }
    }
}

pub(super) fn release() {
    // The lock is kept, so that no later line comes before these.
    let mut held = lock(&HELD);
    let Some(Held { lines, missed }) = held.take() else {
        return;
    };

    lines.into_iter().for_each(say);
    if missed > 0 {
        say(format_args!(
            "({missed} more lines came during the question)"
        ));
    }
}
