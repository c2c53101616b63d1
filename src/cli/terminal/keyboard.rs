//! The owner's terminal, which a command's input, questions and messages have to share.
//!
//! A process has one stdin, and so this state is global.

use crate::sys::tty::{self, Modes};
use crate::sys::{fd, lock};
use std::io::{self, stdin};
use std::sync::Mutex;
use std::time::Duration;

/// How often a job in the background looks whether it has the terminal again.
pub(in crate::cli) const FOREGROUND_CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub(in crate::cli) const CTRL_C: u8 = 3;

static STATE: Mutex<State> = Mutex::new(State {
    usual_modes: None,
    is_asking: false,
    is_given_back: false,
    has_input_ended: false,
});

/// Held for as long as a question waits for its answer.
static QUESTION: Mutex<()> = Mutex::new(());

struct State {
    /// Known while a shell has the terminal.
    usual_modes: Option<Modes>,
    is_asking: bool,
    is_given_back: bool,
    /// A question was answered with Ctrl-D, which a terminal tells only once.
    has_input_ended: bool,
}

impl State {
    fn apply(&self) -> io::Result<()> {
        let Some(usual) = self.usual_modes else {
            return Ok(());
        };
        // The modes are then the foreground job's.
        if tty::is_in_background(&stdin()) {
            return Ok(());
        }

        let modes = if self.is_asking {
            // The hand that presses Ctrl-C means the command that asks, and not the whole shell.
            usual.with_line_end_for_signals(CTRL_C)
        } else {
            usual.raw()
        };
        modes.put_on(&stdin())
    }
}

/// Puts the terminal in raw mode for a shell, until [`give_back`]. Returns its usual modes.
pub(in crate::cli) fn take() -> io::Result<Modes> {
    let mut state = lock(&STATE);
    // A worker may get here after its call was given up, and nobody would restore the terminal.
    if state.is_given_back {
        return Err(io::Error::other("the shell was stopped before it began"));
    }

    let usual = Modes::of(&stdin())?;
    state.usual_modes = Some(usual);
    state.apply()?;
    Ok(usual)
}

/// Another program may have had the terminal while we were stopped.
pub(in crate::cli) fn take_again() {
    let _ = lock(&STATE).apply();
}

/// Restores the terminal for good. Returns whether a shell had it, and we have it still.
pub(in crate::cli) fn give_back() -> bool {
    let mut state = lock(&STATE);
    state.is_given_back = true;

    let Some(usual) = state.usual_modes.take() else {
        return false;
    };
    if tty::is_in_background(&stdin()) {
        return false;
    }

    // What is unread was meant for the sandbox, and may be the terminal's reply to it. The owner's
    // own shell must not run that. Both fail only on a terminal that has hung up.
    let _ = usual.put_on(&stdin());
    let _ = fd::discard_typed(&stdin());
    true
}

/// In raw mode, a line feed does not go back to the first column. It is also true during a
/// question, which may end before the caller has printed.
pub(in crate::cli) fn may_be_raw() -> bool {
    lock(&STATE).usual_modes.is_some()
}

/// Gives `ask` a terminal that reads lines, and keeps what is typed from the command.
pub(in crate::cli) fn for_question<T>(ask: impl FnOnce() -> T) -> T {
    let _question = lock(&QUESTION);

    set_asking(true);
    let answer = ask();
    set_asking(false);
    answer
}

fn set_asking(is_asking: bool) {
    let mut state = lock(&STATE);
    state.is_asking = is_asking;
    let _ = state.apply();
}

/// Returns once no question is open.
pub(in crate::cli) fn wait_for_answer() {
    drop(lock(&QUESTION));
}

pub(in crate::cli) fn note_end_of_input() {
    lock(&STATE).has_input_ended = true;
}

/// Whether a question has met the end of the input since the last call.
#[cfg(feature = "acp")]
pub(in crate::cli) fn take_end_of_input() -> bool {
    std::mem::take(&mut lock(&STATE).has_input_ended)
}

#[cfg(feature = "acp")]
pub(in crate::cli) fn is_asking() -> bool {
    lock(&STATE).is_asking
}

/// Waits until no question is open. None is put during `print`.
#[cfg(feature = "acp")]
pub(in crate::cli) fn between_questions<T>(print: impl FnOnce() -> T) -> T {
    let _no_question = lock(&QUESTION);
    print()
}

/// Does nothing if a question is open. None is put during `read`, which must not block.
#[cfg(feature = "acp")]
pub(in crate::cli) fn unless_asking(read: impl FnOnce()) {
    match QUESTION.try_lock() {
        Ok(_no_question) => read(),
        // What was typed stays ready, and the caller must not spin on it.
        Err(_) => std::thread::sleep(Duration::from_millis(5)),
    }
}
