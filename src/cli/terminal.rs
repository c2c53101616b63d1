//! Asks the owner about calls on the terminal.

use super::inert::{inert, name_of, shortened};
use super::keyboard;
use crate::call::after;
use crate::host::AnsweredBy;
use crate::stream::read_line;
use crate::sys::fd::{self, Watch};
use crate::sys::thread;
use crate::{Action, Approver, Host};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::time::Duration;

const PAUSE_BEFORE_QUESTION: Duration = Duration::from_millis(300);
/// How often an unanswered question checks that its call still waits.
const CHECK_INTERVAL: Duration = Duration::from_millis(200);
const MAX_INPUT_CHARS: usize = 2000;
const MAX_ANSWER_BYTES: usize = 256;

/// Places among the fields of `/proc/self/stat` that follow the program's name.
const PROCESS_GROUP_FIELD: usize = 2;
const FOREGROUND_GROUP_FIELD: usize = 5;

/// Starts asking, if this process is in the foreground of a terminal. Returns whether it has.
pub(super) fn start_asking(host: &Host) -> bool {
    let Ok(terminal) = File::options().read(true).write(true).open("/dev/tty") else {
        return false;
    };
    if !is_in_foreground() {
        return false;
    }

    let approver = host.approver_as(AnsweredBy::Terminal);
    thread("terminal", move || ask_until_end(&terminal, &approver)).is_ok()
}

fn is_in_foreground() -> bool {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();

    // The program's name is in brackets, and may itself hold spaces and brackets.
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let fields: Vec<&str> = after_name.split_whitespace().collect();
    fields.get(PROCESS_GROUP_FIELD) == fields.get(FOREGROUND_GROUP_FIELD)
}

/// Returns when the run is over, or when the terminal can give no more answers.
fn ask_until_end(terminal: &File, approver: &Approver) {
    while let Some((id, action)) = approver.wait() {
        if keyboard::for_question(|| ask(terminal, approver, id, &action)).is_err() {
            return;
        }
    }
}

fn ask(mut terminal: &File, approver: &Approver, id: u64, action: &Action) -> io::Result<()> {
    // The pause lets the call's own line be printed first, and a hand that was answering the last
    // question come to rest. What was typed before this question is no answer to it.
    std::thread::sleep(PAUSE_BEFORE_QUESTION);
    fd::discard_typed(&terminal)?;
    terminal.write_all(question(id, action).as_bytes())?;

    while !fd::poll(&mut [Watch::read(terminal)], Some(after(CHECK_INTERVAL)))? {
        if !approver.is_waiting(id) {
            // Half an answer is not meant for whoever reads the terminal next.
            fd::discard_typed(&terminal)?;
            return writeln!(terminal, "(it no longer waits)");
        }
    }
    let answer = read_answer(terminal)?;

    // These fail only if the call has stopped waiting meanwhile.
    if is_yes(&answer) {
        let _ = approver.approve(id);
    } else {
        let _ = approver.deny(id, "the owner refused it");
    }

    // The end of input leaves nobody to ask.
    if answer.is_empty() {
        keyboard::note_end_of_input();
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(())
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

fn question(id: u64, action: &Action) -> String {
    let kind = name_of(action.kind());
    let target = inert(action.target());
    let mut question = format!("\nThe agent asks (#{id}): {kind} {target}");

    if let Some(input) = action.input() {
        question.push_str("\n  with ");
        question.push_str(&shortened(input, MAX_INPUT_CHARS));
    }
    question.push_str("\nAllow it? [y/N] ");
    question
}

fn is_yes(answer: &[u8]) -> bool {
    let word = answer.trim_ascii();
    word.eq_ignore_ascii_case(b"y") || word.eq_ignore_ascii_case(b"yes")
}
