//! `acp` on a terminal: each line is a prompt, and each answer is printed as it comes.
//!
//! The terminal keeps its usual modes, so the kernel edits the line. One thread takes the keys,
//! and the caller's prints. Both give way to a question about a call.

use super::answer::{fit_for_stdout, tell_of_done};
use super::printing::open_line::{end_open_line, invite, note_line_end, print_part};
use super::printing::output::{say, say_error, warn};
use super::records::live_progress;
use super::session::Session;
use super::terminal::feed::{is_passing, unbuffered_stdin};
use super::terminal::keyboard::{self, FOREGROUND_CHECK_INTERVAL};
use crate::call::after;
use crate::error::Result;
use crate::sys::fd::{self, Watch};
use crate::sys::signal::{SIGHUP, SIGINT};
use crate::sys::tty;
use crate::{Agent, Conversation, Prompt, Report, Turn};
use serde_json::Value;
use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Read, stderr, stdin};
use std::mem;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// Linux drops what is typed past this, but for the line's end, and does not say so.
const TERMINAL_LINE_BYTES: usize = 4096;
/// The end of the agent is looked for this often, in case the journal cannot tell of it.
const END_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) fn run(session: &Session, agent: Agent) -> Result<Report> {
    let terminal = unbuffered_stdin()?;
    // The pipe becomes readable when its other end is closed.
    let (is_over, open_while_talking) = io::pipe()?;
    let conversation = Conversation::start(&session.host, agent)?;
    if !session.quiet {
        say("Type a prompt. Ctrl-C interrupts a turn, and Ctrl-D ends.");
    }

    let shown_as_done = AtomicU64::new(0);
    let keys = Keys {
        session,
        conversation: &conversation,
        terminal,
        line: Vec::new(),
        turns: Vec::new(),
        shown_as_done: &shown_as_done,
        is_closed: false,
    };
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name("keys".into());
        builder.spawn_scoped(scope, || keys.take_until(&is_over))?;

        let ended = print_until_end(&conversation, &shown_as_done);
        drop(open_while_talking);
        end_open_line();

        // What is unread was meant for the agent. The owner's own shell must not run it.
        if !tty::is_in_background(&stdin()) {
            let _ = fd::discard_typed(&stdin());
        }
        ended
    })
}

fn print_until_end(conversation: &Conversation, shown_as_done: &AtomicU64) -> Result<Report> {
    let mut screen = Screen::default();
    let mut cursor = 0;
    let mut time_for_end = Duration::ZERO;

    loop {
        // Looked at first, so that every record before the end is printed.
        let report = conversation.wait(time_for_end);
        let most = if report.is_some() {
            Duration::ZERO
        } else {
            END_CHECK_INTERVAL
        };
        let events = conversation.events(cursor, most)?;
        cursor = events.cursor();

        if events.missed() {
            warn("some of the answer has come too fast to be shown");
        }
        for record in events.records() {
            // A call's line that came late would break into the answer, or follow the `>`.
            if stderr().is_terminal() {
                live_progress::wait_until_shown(record.seq());
            }

            if record.json()["type"] == "done"
                && let Some(turn) = record.json()["turn"].as_u64()
            {
                shown_as_done.store(turn, Ordering::SeqCst);
            }

            // An answer that was printed under a question could pass for a part of it.
            keyboard::between_questions(|| screen.show(record.json()))?;
            if record.json()["type"] == "result" {
                time_for_end = END_CHECK_INTERVAL;
            }
        }
        if let Some(report) = report {
            return Ok(report);
        }
    }
}

#[derive(Default)]
struct Screen {
    open_turns: usize,
    is_closing: bool,
}

impl Screen {
    fn show(&mut self, record: &Value) -> Result<()> {
        let kind = record["type"].as_str().unwrap_or_default();
        match kind {
            "prompt" => self.open_turns += 1,
            "close" => self.is_closing = true,
            "text" => print_part(&fit_for_stdout(
                record["output"].as_str().unwrap_or_default(),
            ))?,
            "done" => {
                self.open_turns = self.open_turns.saturating_sub(1);
                end_open_line();
                tell_of_done(record);
            }
            _ => {}
        }

        let is_owners_turn = self.open_turns == 0 && !self.is_closing;
        if is_owners_turn && matches!(kind, "conversation" | "done") {
            invite();
        }
        Ok(())
    }
}

struct Keys<'a> {
    session: &'a Session,
    conversation: &'a Conversation,
    terminal: File,
    /// Ctrl-D in the middle of a line hands us its start.
    line: Vec<u8>,
    /// Those that were typed here and may not be done, oldest first.
    turns: Vec<Turn>,
    /// The turn whose end was printed last, or 0. Its record comes a moment before its result,
    /// and a key may be pressed in between.
    shown_as_done: &'a AtomicU64,
    is_closed: bool,
}

impl Keys<'_> {
    fn take_until(mut self, is_over: &PipeReader) {
        loop {
            let is_ours =
                !self.is_closed && !keyboard::is_asking() && !tty::is_in_background(&self.terminal);
            let mut watches = [
                Watch::read(is_over),
                Watch::read(&self.session.signals),
                Watch::read_if(is_ours.then_some(&self.terminal)),
            ];
            let has_failed =
                fd::poll(&mut watches, Some(after(FOREGROUND_CHECK_INTERVAL))).is_err();

            let [is_over, _, typed] = &watches;
            if is_over.ready() {
                return;
            }
            if has_failed {
                return self.session.host.interrupt(SIGHUP);
            }

            if let Some(signal) = self.session.signals.take() {
                self.on_signal(signal);
            } else if keyboard::take_end_of_input() {
                self.close();
            } else if typed.ready() {
                keyboard::unless_asking(|| self.read());
            }
        }
    }

    fn on_signal(&mut self, signal: i32) {
        self.forget_done_turns();

        match self.turns.first() {
            _ if signal != SIGINT => self.session.host.interrupt(signal),
            Some(turn) => tell_of_refusal(turn.interrupt()),
            // No turn of ours holds up the close, so it is the agent that is meant.
            None if self.is_closed => self.session.host.interrupt(signal),
            None => {
                say("no turn of yours is running; Ctrl-D closes");
                invite();
            }
        }
        self.line.clear();
    }

    fn read(&mut self) {
        // A question or Ctrl-C may have taken the line since the poll.
        if !fd::is_ready(Watch::read(&self.terminal)) {
            return;
        }

        let mut buffer = [0; TERMINAL_LINE_BYTES];
        let has_hung_up = fd::is_ready(Watch::closed(Some(self.terminal.as_fd())));
        match self.terminal.read(&mut buffer) {
            Ok(0) if !has_hung_up => self.close(),
            Ok(count @ 1..) => buffer[..count].iter().for_each(|&byte| self.add(byte)),
            Err(error) if is_passing(&error) => {}
            _ => {
                self.is_closed = true;
                self.session.host.interrupt(SIGHUP);
            }
        }
    }

    fn add(&mut self, byte: u8) {
        if byte != b'\n' {
            self.line.push(byte);
            self.line.truncate(TERMINAL_LINE_BYTES);
            return;
        }

        note_line_end();
        self.forget_done_turns();

        match String::from_utf8(mem::take(&mut self.line)) {
            Ok(text) if text.trim().is_empty() && self.turns.is_empty() => invite(),
            Ok(text) if text.trim().is_empty() => {}
            Ok(text) if text.len() + 1 < TERMINAL_LINE_BYTES => self.send(text),
            Ok(_) => say("error: nothing was sent: the terminal may have cut a line that long"),
            Err(_) => say("error: nothing was sent: the line is not UTF-8"),
        }
    }

    fn send(&mut self, text: String) {
        let accepted = self.conversation.prompt(Prompt::new(text));
        tell_of_refusal(accepted.map(|turn| self.turns.push(turn)));
    }

    fn close(&mut self) {
        let closed = self.conversation.begin_to_close();
        self.is_closed = closed.is_ok();
        tell_of_refusal(closed);
    }

    fn forget_done_turns(&mut self) {
        let shown = self.shown_as_done.load(Ordering::SeqCst);
        self.turns
            .retain(|turn| turn.number() != shown && turn.wait(Duration::ZERO).is_none());
    }
}

fn tell_of_refusal(asked: Result<()>) {
    if let Err(error) = asked {
        say_error(&error);
    }
}
