//! Records as lines for people. Housekeeping is folded away.
//!
//! A pipe gets lines that scripts can rely on. A terminal gets fewer, and made to fit.

use super::open_calls::{OpenCalls, call_id, describe_end, is_housekeeping};
use super::turn_lines::TurnLines;
use crate::cli::printing::brief::duration;
use crate::cli::printing::inert::field;
use crate::cli::printing::wrap::fold;
use crate::sys::tty;
use serde_json::Value;
use std::io::stdout;
use std::ops::Range;

const MAX_TEXT_CHARS: usize = 2000;
/// For a caller's name, and for a target that an earlier line has shown.
const MAX_BRIEF_CHARS: usize = 60;
const MAX_SETTING_CHARS: usize = 300;

/// The parts of a time such as `2026-01-31T23:59:59.000Z`.
const DATE: Range<usize> = 0..10;
const CLOCK: Range<usize> = 11..19;
/// The later rows of a line begin past the clock and the `#` of a call's number.
const INDENT: usize = "23:59:59 #1 ".len();

#[derive(Default)]
pub(crate) struct Timeline {
    is_live: bool,
    /// `None` for a file or a pipe.
    terminal_columns: Option<usize>,
    open: OpenCalls<String>,
    held: Option<HeldLine>,
    turns: TurnLines,
    /// Whether a prompt has come from elsewhere than the command line.
    has_clients: bool,
}

/// A call's line, kept back in case its end comes next and can share the line.
struct HeldLine {
    call: u64,
    /// The time and the number, and perhaps the owner's answer. That stands before the agent's
    /// text, which so cannot pass for it.
    start: String,
    action: String,
    needs_approval: bool,
}

impl HeldLine {
    fn text(&self) -> String {
        let mark = if self.needs_approval {
            "  (needs approval)"
        } else {
            ""
        };
        format!("{} {}{mark}", self.start, self.action)
    }
}

impl Timeline {
    pub(in crate::cli) fn for_stdout() -> Self {
        Self {
            terminal_columns: tty::size(&stdout()).map(|(columns, _)| columns),
            ..Self::default()
        }
    }

    /// For what `live_lines.rs` does not show itself. It leaves out the run's own start and stop.
    pub(in crate::cli) fn live() -> Self {
        Self {
            is_live: true,
            ..Self::default()
        }
    }

    /// The lines that are due once this record has come.
    pub(crate) fn lines(&mut self, record: &Value) -> Vec<String> {
        match record["type"].as_str().unwrap_or_default() {
            "call" => self.call(record),
            "end" => self.end(record),
            "approval" => self.approval(record),
            "observed" => self.event(record, &observed(record)),
            // A warning has told of the first, which leaves only the counts of a flood.
            "network" if self.is_live && record["count"].is_null() => Vec::new(),
            "network" => self.event(record, &network(record)),
            "warning" if !self.is_live => {
                self.event(record, &format!("warning: {}", text(record, "text")))
            }
            "note" => self.event(record, &note(record)),
            "result" if !self.is_live => self.event(record, &ending("agent", record)),
            "drain" => self.event(record, "draining: running calls may finish"),
            "abort" => self.event(record, &abort(record)),
            "start" => self.edge_of_run(record, &start(record)),
            "stop" => self.edge_of_run(record, &ending("run", record)),
            _ => self.turn(record),
        }
    }

    fn turn(&mut self, record: &Value) -> Vec<String> {
        self.has_clients |= record["type"] == "prompt" && record["by"] != "command";

        // Of the one turn of `-p`, the command tells by itself. And a later release may write types
        // that this one does not know.
        match self.turns.describe(record, text) {
            Some(line) if !self.is_live || self.has_clients => self.event(record, &line),
            _ => Vec::new(),
        }
    }

    /// Takes note of a record that is not to be shown.
    pub(in crate::cli) fn skip(&mut self, record: &Value) {
        self.lines(record);
        self.held = None;
    }

    /// The line that is held back, if there is one.
    pub(in crate::cli) fn flush(&mut self) -> Vec<String> {
        match self.held.take() {
            Some(held) => self.rows(held.text()),
            None => Vec::new(),
        }
    }

    /// What is left to show at the end of a run, or of the journal.
    pub(in crate::cli) fn finish(&mut self) -> Vec<String> {
        let no_clock = " ".repeat(CLOCK.len());
        let mut lines = self.flush();
        for (call, what) in self.open.take_all() {
            lines.extend(self.rows(format!("{no_clock} #{call} -> outcome unknown  [{what}]")));
        }
        lines.extend(self.turns.finish().map(|line| format!("{no_clock} {line}")));
        lines
    }

    fn call(&mut self, record: &Value) -> Vec<String> {
        if is_housekeeping(record) {
            return Vec::new();
        }

        let op = text(record, "op");
        let brief_target = field(&record["target"], MAX_BRIEF_CHARS);
        self.open.begin(record, format!("{op} {brief_target}"));

        let earlier = self.flush();
        self.held = Some(HeldLine {
            call: call_id(record),
            start: with_clock(record, &format!("#{}", call_id(record))),
            action: action(record),
            needs_approval: record["decision"] == "ask",
        });
        earlier
    }

    fn approval(&mut self, record: &Value) -> Vec<String> {
        let call = call_id(record);
        let answer = describe_approval(record);

        match &mut self.held {
            Some(held) if held.call == call && self.terminal_columns.is_some() => {
                held.start.push_str(&format!(" {answer}:"));
                held.needs_approval = false;
                Vec::new()
            }
            _ => self.event(record, &format!("#{call} {answer}")),
        }
    }

    fn end(&mut self, record: &Value) -> Vec<String> {
        let Some(what) = self.open.end(record) else {
            return Vec::new();
        };
        let call = call_id(record);
        let time = match record["ranMs"].as_u64() {
            Some(ms) if self.terminal_columns.is_some() => duration(ms),
            _ => format!("{} ms", text(record, "ranMs")),
        };
        let ending = format!("-> {} ({time})", describe_end(record));

        match self.held.take_if(|held| held.call == call) {
            Some(held) => self.rows(format!("{}  {ending}", held.text())),
            None => self.event(record, &format!("#{call} {ending}  [{what}]")),
        }
    }

    /// A line of its own, after the one that is held back.
    fn event(&mut self, record: &Value, description: &str) -> Vec<String> {
        let mut lines = self.flush();
        lines.extend(self.rows(with_clock(record, description)));
        lines
    }

    /// A start or a stop, after which no earlier call can end.
    fn edge_of_run(&mut self, record: &Value, description: &str) -> Vec<String> {
        if self.is_live {
            return Vec::new();
        }

        let mut lines = self.finish();
        lines.extend(self.rows(with_clock(record, description)));
        lines
    }

    fn rows(&self, line: String) -> Vec<String> {
        match self.terminal_columns {
            Some(columns) => fold(&line, INDENT, columns),
            None => vec![line],
        }
    }
}

fn action(record: &Value) -> String {
    let mut line = format!("{:5} ", text(record, "op"));

    let via = record["via"].as_str().unwrap_or_default();
    if via.starts_with("process") || via == "inspect" {
        line.push_str(&format!("({}) ", text(record, "via")));
    }
    line.push_str(&text(record, "target"));

    let caller = &record["caller"]["name"];
    if caller.is_string() {
        line.push_str(&format!("  (by {})", field(caller, MAX_BRIEF_CHARS)));
    }
    line
}

pub(in crate::cli) fn describe_approval(record: &Value) -> String {
    let answer = if record["decision"] == "allow" {
        "approved"
    } else {
        "not approved"
    };
    let by = text(record, "by");
    let how = match record["always"].as_u64() {
        Some(call) if call == call_id(record) => format!("{by}, for the rest of the run"),
        Some(call) => format!("as #{call} was"),
        None => by,
    };
    format!("{answer}{} ({how})", by_whom(record))
}

fn note(record: &Value) -> String {
    format!("note{}: {}", by_whom(record), text(record, "text"))
}

/// Empty if the record names nobody.
fn by_whom(record: &Value) -> String {
    if record["who"].is_null() {
        return String::new();
    }
    format!(" by {}", text(record, "who"))
}

fn observed(record: &Value) -> String {
    let op = text(record, "op");
    let target = match record["count"].as_u64() {
        Some(count) => format!("{count} more"),
        None => text(record, "target").to_string(),
    };
    let outcome = text(record, "outcome");
    format!("{op:5} {target}  -> {outcome} (the agent did not ask)")
}

fn network(record: &Value) -> String {
    let target = text(record, "target");
    let reason = text(record, "reason");
    match record["count"].as_u64() {
        Some(count) => format!("network: refused {target} {count} more times: {reason}"),
        None => format!("network: refused {target}: {reason}"),
    }
}

fn abort(record: &Value) -> String {
    let by = text(record, "by");
    let message = text(record, "message");
    format!("aborted ({by}): {message}")
}

fn start(record: &Value) -> String {
    let mut line = format!("run started on {} UTC", part_of_time(record, DATE));

    let sandbox = &record["policy"]["sandbox"];
    for key in ["workspace", "stage", "isolation", "via"] {
        if !sandbox[key].is_null() {
            let setting = field(&sandbox[key], MAX_SETTING_CHARS);
            line.push_str(&format!(", {key} {setting}"));
        }
    }
    if !record["run"].is_null() {
        line.push_str(&format!(", id {}", text(record, "run")));
    }
    line
}

fn ending(of_what: &str, record: &Value) -> String {
    let outcome = text(record, "outcome");
    let kind = text(record, "kind");
    format!("{of_what} ended: {outcome} {kind}")
        .trim_end()
        .to_owned()
}

pub(in crate::cli) fn with_clock(record: &Value, description: &str) -> String {
    format!("{} {description}", part_of_time(record, CLOCK))
}

/// Empty if the record's time is too short to have the part.
fn part_of_time(record: &Value, part: Range<usize>) -> String {
    let time = text(record, "time");
    time.get(part).unwrap_or_default().to_owned()
}

fn text(record: &Value, key: &str) -> String {
    field(&record[key], MAX_TEXT_CHARS)
}
