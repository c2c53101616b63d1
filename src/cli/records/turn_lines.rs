//! A conversation's records in words, for the timeline and the report.

use serde_json::Value;
use std::collections::BTreeSet;

/// More turns than this are never open at once, unless the journal is damaged.
const MAX_OPEN: usize = 1024;

/// Makes a field of a record safe to show.
pub(in crate::cli) type Show = fn(&Value, &str) -> String;

#[derive(Default)]
pub(in crate::cli) struct TurnLines {
    /// The turns that have a `prompt` and no `done`.
    open: BTreeSet<u64>,
}

impl TurnLines {
    /// `None` for any other type of record, and for `text`, which `done` repeats.
    pub(in crate::cli) fn describe(&mut self, record: &Value, show: Show) -> Option<String> {
        let turn = record["turn"].as_u64().unwrap_or_default();
        let detail = |key| match record[key] {
            Value::Null => String::new(),
            _ => format!(": {}", show(record, key)),
        };

        Some(match record["type"].as_str()? {
            "conversation" if record["from"].is_string() => format!(
                "conversation {} forked from {}",
                show(record, "conversation"),
                show(record, "from")
            ),
            "conversation" => format!("conversation {} opened", show(record, "conversation")),
            "prompt" => {
                if self.open.len() == MAX_OPEN {
                    self.open.pop_first();
                }
                self.open.insert(turn);
                format!(
                    "turn {turn} queued by {}{}",
                    show(record, "by"),
                    detail("input")
                )
            }
            "begin" => format!("turn {turn} began"),
            "steer" => format!("turn {turn} steered{}", detail("input")),
            "done" => {
                self.open.remove(&turn);
                let unread = record["unreadSteers"].as_u64();
                let unread = unread.map(|count| format!(", with {count} of its steers unread"));
                format!(
                    "turn {turn} ended as {}{}{}",
                    show(record, "outcome"),
                    unread.unwrap_or_default(),
                    detail("cause")
                )
            }
            "lease" if record["lease"].is_null() => "the lease was released".into(),
            "lease" => format!("lease {} was taken", show(record, "lease")),
            "close" => format!("conversation closed by {}", show(record, "by")),
            _ => return None,
        })
    }

    /// For the end of a run: a line for each turn that has had no end.
    pub(in crate::cli) fn finish(&mut self) -> impl Iterator<Item = String> {
        let open = self.take_open().into_iter();
        open.map(|turn| format!("turn {turn}: outcome unknown"))
    }

    pub(in crate::cli) fn take_open(&mut self) -> BTreeSet<u64> {
        std::mem::take(&mut self.open)
    }
}
