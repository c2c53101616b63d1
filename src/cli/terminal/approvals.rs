//! Asks the owner about calls on the terminal.

use super::keyboard;
use super::pages::Pages;
use crate::call::after;
use crate::cli::printing::held_lines;
use crate::host::AnsweredBy;
use crate::stream::read_line;
use crate::sys::fd::{self, Watch};
use crate::sys::{thread, tty};
use crate::{Approver, Host};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::time::Duration;

const PAUSE_BEFORE_QUESTION: Duration = Duration::from_millis(300);
/// How often an unanswered question checks that its call still waits.
const CHECK_INTERVAL: Duration = Duration::from_millis(200);
/// The longest line that a terminal takes.
const MAX_ANSWER_BYTES: usize = 4096;

/// Starts asking, if this process is in the foreground of a terminal. Returns whether it has.
pub(in crate::cli) fn start_asking(host: &Host) -> bool {
    let Ok(terminal) = File::options().read(true).write(true).open("/dev/tty") else {
        return false;
    };
    if tty::is_in_background(&terminal) {
        return false;
    }

    let approver = host.approver_as(AnsweredBy::Terminal);
    thread("terminal", move || ask_until_end(&terminal, &approver)).is_ok()
}

/// Returns when the run is over, or when the terminal can give no more answers.
fn ask_until_end(terminal: &File, approver: &Approver) {
    while let Some((id, _)) = approver.wait() {
        let asked = keyboard::for_question(|| {
            let asked = ask(terminal, approver, id);
            held_lines::release();
            asked
        });
        if asked.is_err() {
            return;
        }
    }
}

fn ask(mut terminal: &File, approver: &Approver, id: u64) -> io::Result<()> {
    // The pause lets the call's own line be printed first, and a hand that was answering the last
    // question come to rest. What was typed before this question is no answer to it.
    std::thread::sleep(PAUSE_BEFORE_QUESTION);
    let Some(call) = approver.question(id) else {
        return Ok(());
    };
    let mut pages = Pages::of(&call, terminal);
    let mut text = pages.first();
    held_lines::hold_if(&|| approver.is_waiting(id));

    // An answer fails only if the call has stopped waiting meanwhile.
    loop {
        fd::discard_typed(&terminal)?;
        write!(terminal, "{text}{}", pages.prompt())?;
        let Some(typed) = wait_for_answer(terminal, approver, id)? else {
            return writeln!(terminal, "(it no longer waits)");
        };

        match Answer::of(&typed) {
            Answer::More if pages.has_more() => text = pages.next(),
            Answer::More => text = "All of it has been shown.\n".into(),
            Answer::Always if pages.is_repeatable() => {
                if let Ok(false) = approver.approve_always(id) {
                    writeln!(terminal, "(only this once: no more can be remembered)")?;
                }
                return Ok(());
            }
            Answer::Always if !pages.is_about_network() => {
                text =
                    "This cannot be told from others like it, so it is asked each time.\n".into();
            }
            Answer::Yes | Answer::Always => {
                let _ = approver.approve(id);
                return Ok(());
            }
            Answer::No(reason) => {
                let _ = approver.deny(id, reason);
                return check_for_end_of_input(&typed);
            }
        }
    }
}

/// The end of input leaves nobody to ask.
fn check_for_end_of_input(typed: &[u8]) -> io::Result<()> {
    if typed.is_empty() {
        keyboard::note_end_of_input();
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}

/// `None` if the call stops waiting first.
fn wait_for_answer(terminal: &File, approver: &Approver, id: u64) -> io::Result<Option<Vec<u8>>> {
    while !fd::poll(&mut [Watch::read(terminal)], Some(after(CHECK_INTERVAL)))? {
        if !approver.is_waiting(id) {
            // Half an answer is not meant for whoever reads the terminal next.
            fd::discard_typed(&terminal)?;
            return Ok(None);
        }
    }
    read_answer(terminal).map(Some)
}

fn read_answer(mut terminal: &File) -> io::Result<Vec<u8>> {
    let mut typed = BufReader::new(terminal);
    let start = typed.fill_buf()?;

    // A terminal tells of the end of its input only once.
    if start.is_empty() {
        return Ok(Vec::new());
    }
    // During a shell, this key ends the line and sends no signal.
    if start.contains(&keyboard::CTRL_C) {
        writeln!(terminal)?;
        return Ok(b"no".into());
    }

    let mut answer = Vec::new();
    read_line(&mut typed, &mut answer, MAX_ANSWER_BYTES)?;
    Ok(answer)
}

enum Answer {
    Yes,
    Always,
    More,
    No(String),
}

impl Answer {
    /// Whatever is not understood is a no, and so is a yes with a condition.
    fn of(typed: &[u8]) -> Self {
        let typed = String::from_utf8_lossy(typed);
        let typed = typed.trim();
        let (word, rest) = typed
            .split_once([' ', '\t', ',', ':'])
            .unwrap_or((typed, ""));

        match (word.to_ascii_lowercase().as_str(), rest.trim()) {
            ("y" | "yes", "") => Self::Yes,
            ("a" | "always", "") => Self::Always,
            ("m" | "more", "") => Self::More,
            ("n" | "no", reason) if !reason.is_empty() => Self::No(reason.into()),
            _ => Self::No(Approver::NO_REASON.into()),
        }
    }
}
