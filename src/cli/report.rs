//! A Markdown summary of each run in a journal, written as the records come.

use super::text::field;
use super::timeline::{Open, outcome};
use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Default)]
pub(crate) struct Report {
    in_run: bool,
    open: Open,
    totals: BTreeMap<&'static str, u64>,
}

/// A code span, in which no Markdown or HTML takes effect. Every text from a record goes through it.
fn code(text: &str) -> String {
    let fence = "`".repeat(1 + text.split(|it| it != '`').map(str::len).max().unwrap_or(0));
    let pad = if text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']) {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{text}{pad}{fence}")
}

impl Report {
    pub(crate) fn lines(&mut self, record: &Value) -> Vec<String> {
        let get = |key: &str| code(&field(&record[key], 500));
        let kind = record["type"].as_str().unwrap_or_default();
        let mut lines = if kind == "start" {
            self.finish()
        } else {
            Vec::new()
        };
        if !std::mem::replace(&mut self.in_run, true) {
            lines.extend([format!("# Run of {}", get("time")), String::new()]);
            let (policy, sandbox) = (&record["policy"], &record["policy"]["sandbox"]);
            let facts = ["workspace", "isolation", "via", "network", "readOnly"]
                .map(|key| (key, &sandbox[key]));
            let facts = facts
                .into_iter()
                .chain(["tools", "rules"].map(|key| (key, &policy[key])))
                .filter(|(_, value)| !value.is_null());
            lines.extend(
                facts.map(|(key, value)| format!("- {key}: {}", code(&field(value, 1000)))),
            );
            lines.extend(["", "## What happened", ""].map(String::from));
        }
        match kind {
            "call" if record["op"] != "housekeeping" => {
                let op = ["shell", "read", "write", "tool"]
                    .into_iter()
                    .find(|op| record["op"] == *op)
                    .unwrap_or("unknown");
                self.open.begin(
                    record,
                    format!(
                        "Call {}, {op} {}",
                        record["call"].as_u64().unwrap_or_default(),
                        get("target")
                    ),
                );
                self.count(op);
            }
            "end" => {
                if let Some(what) = self.open.end(record) {
                    let (how, cause) = outcome(record);
                    lines.push(format!(
                        "- {what}: {}",
                        code(&format!(
                            "{how}{}{cause}",
                            if cause.is_empty() { "" } else { ": " }
                        ))
                    ));
                    ["failed", "denied", "timeout"]
                        .into_iter()
                        .filter(|outcome| record["outcome"] == *outcome)
                        .for_each(|outcome| self.count(outcome));
                }
            }
            "approval" => lines.push(format!(
                "- Call {} was asked about: {} by {}",
                record["call"].as_u64().unwrap_or_default(),
                get("decision"),
                get("by")
            )),
            "observed" => lines.push(format!(
                "- Without asking, {} {}: {}",
                get("op"),
                get("target"),
                get("outcome")
            )),
            "network" => {
                lines.push(format!(
                    "- The network refused {}: {}",
                    get("target"),
                    get("reason")
                ));
                self.count("network refusals");
            }
            "drain" => lines.push("- The owner drained the run.".into()),
            "abort" => lines.push(format!("- Aborted by {}: {}", get("by"), get("message"))),
            "stop" => lines.extend(self.close(format!(
                "The run ended at {} as {}.",
                get("time"),
                get("outcome")
            ))),
            _ => {}
        }
        lines
    }

    fn count(&mut self, what: &'static str) {
        *self.totals.entry(what).or_default() += 1;
    }

    /// For a run that has no `stop` record.
    pub(super) fn finish(&mut self) -> Vec<String> {
        if self.in_run {
            self.close(
                "The run was cut short, or is still going: its end is not in the journal.".into(),
            )
        } else {
            Vec::new()
        }
    }

    fn close(&mut self, ending: String) -> Vec<String> {
        let Self {
            mut open, totals, ..
        } = std::mem::take(self);
        let mut lines: Vec<_> = open
            .take()
            .into_values()
            .map(|what| format!("- {what}: outcome unknown"))
            .collect();
        lines.extend(
            [
                "",
                "## Summary",
                "",
                &ending,
                "",
                "| What | Count |",
                "|---|---|",
            ]
            .map(String::from),
        );
        let rows = [
            "shell",
            "read",
            "write",
            "tool",
            "unknown",
            "failed",
            "denied",
            "timeout",
            "network refusals",
        ];
        lines.extend(
            rows.into_iter()
                .filter_map(|what| Some(format!("| {what} | {} |", totals.get(what)?))),
        );
        lines.push(String::new());
        lines
    }
}
