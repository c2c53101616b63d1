//! The report's facts as one JSON document, written as the records come. `docs/journal.md` has its
//! shape.

use super::report::{POLICY_SETTINGS, SANDBOX_SETTINGS};
use super::totals::{Row, Totals};
use crate::cli::printing::inert::inert_json;
use crate::cli::records::open_calls::{OpenCalls, is_housekeeping};
use crate::cli::records::turn_lines::TurnLines;
use serde_json::{Map, Value, json};

const OPENING: &str = r#"{"v":1,"runs":["#;
/// It bounds what the calls that are open hold.
const MAX_TARGET_CHARS: usize = 2000;
/// The types of record that are events as they stand, besides those of a conversation.
const PLAIN_EVENTS: [&str; 8] = [
    "approval", "observed", "network", "warning", "note", "result", "drain", "abort",
];
/// The fields that serve the journal itself, and the contents, which no report has.
const LEFT_OUT: [&str; 6] = ["v", "seq", "run", "hash", "input", "output"];

#[derive(Default)]
pub(super) struct JsonReport {
    has_begun: bool,
    is_in_run: bool,
    has_events: bool,
    open: OpenCalls<Value>,
    turns: TurnLines,
    totals: Totals,
}

impl JsonReport {
    /// The lines that are due once this record has come.
    pub(super) fn lines(&mut self, record: &Value) -> Vec<String> {
        let kind = record["type"].as_str().unwrap_or_default();
        let mut lines = Vec::new();

        if kind == "start" {
            self.close_run(&Value::Null, &mut lines);
        }
        // A run whose `start` is missing or skipped is listed too.
        if !self.is_in_run {
            self.open_run(record, &mut lines);
        }

        match kind {
            "call" => self.begin_call(record),
            "end" => {
                if let Some(call) = self.open.end(record) {
                    self.end_call(call, record, &mut lines);
                }
            }
            "stop" => self.close_run(record, &mut lines),
            _ => self.other_record(kind, record, &mut lines),
        }
        lines
    }

    /// Takes note of a record that is not to be shown. A call that it begins may end later.
    pub(super) fn skip(&mut self, record: &Value) {
        match record["type"].as_str().unwrap_or_default() {
            "call" => self.begin_call(record),
            "end" => {
                self.open.end(record);
            }
            "start" | "stop" => self.open = OpenCalls::default(),
            _ => {}
        }
    }

    /// Ends the document.
    pub(super) fn finish(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        self.close_run(&Value::Null, &mut lines);
        lines.push(format!("{}]}}", if self.has_begun { "" } else { OPENING }));
        lines
    }

    fn open_run(&mut self, record: &Value, lines: &mut Vec<String>) {
        let policy = &record["policy"];
        let mut settings = Map::new();
        settings.extend(SANDBOX_SETTINGS.map(|key| (key.into(), policy["sandbox"][key].clone())));
        settings.extend(POLICY_SETTINGS.map(|key| (key.into(), policy[key].clone())));

        let before = if self.has_begun { "," } else { OPENING };
        let warnings = Value::from(record["warnings"].as_array().cloned().unwrap_or_default());
        lines.push(inert_json(&format!(
            r#"{before}{{"run":{},"started":{},"settings":{},"warnings":{warnings},"events":["#,
            record["run"],
            record["time"],
            Value::Object(settings),
        )));

        self.has_begun = true;
        self.is_in_run = true;
        self.has_events = false;
    }

    fn begin_call(&mut self, record: &Value) {
        if is_housekeeping(record) {
            return;
        }

        let mut call = facts_of(record);
        if let Some(target) = record["target"].as_str()
            && let Some((cut, _)) = target.char_indices().nth(MAX_TARGET_CHARS)
        {
            call.insert("target".into(), target[..cut].into());
            call.insert("targetBytes".into(), target.len().into());
        }
        self.open.begin(record, call.into());
    }

    fn end_call(&mut self, mut call: Value, end: &Value, lines: &mut Vec<String>) {
        self.totals.count_call(Row::of_call(&call), end);

        // The type and the time stay those of the call.
        for (key, value) in facts_of(end) {
            if call[&key].is_null() {
                call[&key] = value;
            }
        }
        self.event(&call, lines);
    }

    fn other_record(&mut self, kind: &str, record: &Value, lines: &mut Vec<String>) {
        if kind == "network" {
            self.totals.count_refusals(record);
        }

        let is_of_conversation = self.turns.describe(record, |_, _| String::new()).is_some();
        if is_of_conversation || PLAIN_EVENTS.contains(&kind) {
            self.event(&facts_of(record).into(), lines);
        }
    }

    fn event(&mut self, event: &Value, lines: &mut Vec<String>) {
        let before = if self.has_events { "," } else { "" };
        lines.push(inert_json(&format!("{before}{event}")));
        self.has_events = true;
    }

    /// `stop` is null for a run whose end is not in the journal.
    fn close_run(&mut self, stop: &Value, lines: &mut Vec<String>) {
        let unended = self.open.take_all();
        if !std::mem::take(&mut self.is_in_run) {
            return;
        }

        for call in unended.into_values() {
            self.end_call(call, &json!({"outcome": "unknown"}), lines);
        }
        for turn in self.turns.take_open() {
            self.event(
                &json!({"type": "done", "turn": turn, "outcome": "unknown"}),
                lines,
            );
        }

        let mut totals = Map::new();
        for (row, key) in Row::KEYS {
            totals.insert(key.into(), self.totals.0.remove(&row).unwrap_or(0).into());
        }
        lines.push(inert_json(&format!(
            r#"],"ended":{},"outcome":{},"totals":{},"usage":{}}}"#,
            stop["time"],
            stop["outcome"],
            Value::Object(totals),
            stop["usage"],
        )));
    }
}

fn facts_of(record: &Value) -> Map<String, Value> {
    let mut facts = Map::new();
    for (key, value) in record.as_object().into_iter().flatten() {
        if !LEFT_OUT.contains(&key.as_str()) {
            facts.insert(key.clone(), value.clone());
        }
    }
    facts
}
