//! A Markdown summary of each run in a journal, written as the records come.

use super::totals::{Row, Totals};
use crate::cli::printing::inert::field;
use crate::cli::records::open_calls::{OpenCalls, call_id, describe_end, is_housekeeping};
use crate::cli::records::turn_lines::TurnLines;
use serde_json::Value;

const MAX_TEXT_CHARS: usize = 500;
const MAX_SETTING_CHARS: usize = 1000;

/// The keys of the `start` record's sandbox, and of its policy, that a report gives.
pub(super) const SANDBOX_SETTINGS: [&str; 6] = [
    "workspace",
    "stage",
    "isolation",
    "via",
    "network",
    "readOnly",
];
pub(super) const POLICY_SETTINGS: [&str; 2] = ["tools", "rules"];

/// The figures of a run's `usage`, each with its label.
const USAGE_ROWS: [(&str, &str); 6] = [
    ("cpuMs", "CPU time, ms"),
    ("peakBytes", "peak memory, bytes"),
    ("readBytes", "read from storage, bytes"),
    ("writtenBytes", "written to storage, bytes"),
    ("inputTokens", "input tokens"),
    ("outputTokens", "output tokens"),
];

/// A call that has not had its line yet.
struct Begun {
    row: Row,
    description: String,
}

#[derive(Default)]
pub(crate) struct Report {
    is_in_run: bool,
    open: OpenCalls<Begun>,
    turns: TurnLines,
    totals: Totals,
}

impl Report {
    /// The lines that are due once this record has come.
    pub(crate) fn lines(&mut self, record: &Value) -> Vec<String> {
        let kind = record["type"].as_str().unwrap_or_default();
        let mut lines = Vec::new();

        if kind == "start" {
            lines.extend(self.finish());
        }
        // A run whose `start` is missing or skipped gets a heading too.
        if !self.is_in_run {
            self.is_in_run = true;
            lines.extend(heading(record));
        }

        match kind {
            "call" => self.call(record),
            "end" => lines.extend(self.end(record)),
            "approval" => lines.push(approval(record)),
            "observed" => lines.push(observed(record)),
            "network" => lines.push(self.network(record)),
            "note" => lines.push(note(record)),
            "result" => lines.push(result(record)),
            "drain" => lines.push("- The owner drained the run.".into()),
            "abort" => lines.push(abort(record)),
            "stop" => lines.extend(self.stop(record)),
            // A later release may write types that this one does not know.
            _ => lines.extend(
                self.turns
                    .describe(record, quoted)
                    .map(|line| format!("- {line}")),
            ),
        }
        lines
    }

    /// Takes note of a record that is not to be shown. A call that it begins may end later.
    pub(super) fn skip(&mut self, record: &Value) {
        match record["type"].as_str().unwrap_or_default() {
            "call" => self.call(record),
            "end" => {
                self.open.end(record);
            }
            "start" | "stop" => self.open = OpenCalls::default(),
            _ => {}
        }
    }

    /// Closes a run that has no `stop` record.
    pub(super) fn finish(&mut self) -> Vec<String> {
        if !self.is_in_run {
            // What was skipped belongs to no later run.
            self.open = OpenCalls::default();
            return Vec::new();
        }
        self.close_run("The run was cut short, or is still going: its end is not in the journal.")
    }

    /// A call gets its line, and is counted, when it ends.
    fn call(&mut self, record: &Value) {
        if is_housekeeping(record) {
            return;
        }

        let row = Row::of_call(record);
        let target = quoted(record, "target");
        let description = format!("Call {}, {} {target}", call_id(record), row.label());
        self.open.begin(record, Begun { row, description });
    }

    fn end(&mut self, record: &Value) -> Option<String> {
        let call = self.open.end(record)?;
        self.totals.count_call(call.row, record);

        let ending = code_span(&describe_end(record));
        Some(format!("- {}: {ending}", call.description))
    }

    fn network(&mut self, record: &Value) -> String {
        let count = self.totals.count_refusals(record);

        let target = quoted(record, "target");
        let reason = quoted(record, "reason");
        if count > 1 {
            return format!("- The network refused {target} {count} more times: {reason}");
        }
        format!("- The network refused {target}: {reason}")
    }

    fn stop(&mut self, record: &Value) -> Vec<String> {
        let time = quoted(record, "time");
        let outcome = quoted(record, "outcome");
        let mut lines = self.close_run(&format!("The run ended at {time} as {outcome}."));
        lines.extend(usage_table(&record["usage"]));
        lines
    }

    /// The calls that never ended, and the summary. The next record begins a new run.
    fn close_run(&mut self, ending: &str) -> Vec<String> {
        let mut run = std::mem::take(self);
        let mut lines = Vec::new();

        for call in run.open.take_all().into_values() {
            run.totals.count_call(call.row, &Value::Null);
            lines.push(format!("- {}: outcome unknown", call.description));
        }
        lines.extend(run.turns.finish().map(|line| format!("- {line}")));

        lines.extend(["", "## Summary", "", ending, ""].map(String::from));
        lines.extend(["| What | Count |", "|---|---|"].map(String::from));
        for (row, count) in run.totals.0 {
            lines.push(format!("| {} | {count} |", row.label()));
        }
        lines.push(String::new());
        lines
    }
}

/// The title of the run that begins with this record, and the settings that the record gives.
fn heading(record: &Value) -> Vec<String> {
    let title = format!("# Run of {}", quoted(record, "time"));
    let mut lines = vec![title, String::new()];

    lines.extend(setting(record, "run"));
    let policy = &record["policy"];
    for key in SANDBOX_SETTINGS {
        lines.extend(setting(&policy["sandbox"], key));
    }
    for key in POLICY_SETTINGS {
        lines.extend(setting(policy, key));
    }
    for warning in record["warnings"].as_array().into_iter().flatten() {
        let warning = code_span(&field(warning, MAX_SETTING_CHARS));
        lines.push(format!("- warning: {warning}"));
    }

    lines.extend(["", "## What happened", ""].map(String::from));
    lines
}

/// Nothing if no figure is known.
fn usage_table(usage: &Value) -> Vec<String> {
    let mut rows = Vec::new();
    for (key, label) in USAGE_ROWS {
        if let Some(amount) = usage[key].as_u64() {
            rows.push(format!("| {label} | {amount} |"));
        }
    }
    if rows.is_empty() {
        return rows;
    }

    let mut lines = vec!["| Used | Amount |".into(), "|---|---|".into()];
    lines.extend(rows);
    lines.push(String::new());
    lines
}

fn setting(settings: &Value, key: &str) -> Option<String> {
    if settings[key].is_null() {
        return None;
    }
    let value = code_span(&field(&settings[key], MAX_SETTING_CHARS));
    Some(format!("- {key}: {value}"))
}

fn approval(record: &Value) -> String {
    let call = call_id(record);
    let decision = quoted(record, "decision");
    let by = quoted(record, "by");
    let who = in_name_of(record);
    format!("- Call {call} was asked about: {decision} by {by}{who}")
}

fn note(record: &Value) -> String {
    format!("- Note{}: {}", in_name_of(record), quoted(record, "text"))
}

/// Empty if the record names nobody.
fn in_name_of(record: &Value) -> String {
    if record["who"].is_null() {
        return String::new();
    }
    format!(" ({})", quoted(record, "who"))
}

fn result(record: &Value) -> String {
    let ending = format!("- The agent ended as {}", quoted(record, "outcome"));
    if record["cause"].is_null() {
        return ending;
    }
    format!("{ending}: {}", quoted(record, "cause"))
}

fn observed(record: &Value) -> String {
    let op = quoted(record, "op");
    let target = match record["count"].as_u64() {
        Some(count) => format!("{count} more"),
        None => quoted(record, "target"),
    };
    let outcome = quoted(record, "outcome");
    format!("- Without asking, {op} {target}: {outcome}")
}

fn abort(record: &Value) -> String {
    let by = quoted(record, "by");
    let message = quoted(record, "message");
    format!("- Aborted by {by}: {message}")
}

fn quoted(record: &Value, key: &str) -> String {
    code_span(&field(&record[key], MAX_TEXT_CHARS))
}

/// In a code span no Markdown or HTML takes effect. Every text from a record goes through this.
fn code_span(text: &str) -> String {
    // A span ends only at a run of backticks that is as long as its fence.
    let backtick_runs = text.split(|character| character != '`');
    let longest_run = backtick_runs.map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);

    // A backtick at an edge would join the fence. Markdown takes one space off each edge.
    let edges = ['`', ' '];
    if text.is_empty() || text.starts_with(edges) || text.ends_with(edges) {
        return format!("{fence} {text} {fence}");
    }
    format!("{fence}{text}{fence}")
}
