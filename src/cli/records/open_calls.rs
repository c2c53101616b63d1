//! Pairs each `end` record with its `call`, for the timeline and the report.

use crate::cli::printing::inert::field;
use serde_json::Value;
use std::collections::BTreeMap;

/// More calls than this are never open at once, unless the journal is damaged.
const MAX_OPEN: usize = 16_384;
const MAX_OUTCOME_CHARS: usize = 20;
const MAX_CAUSE_CHARS: usize = 300;

/// The model's calls that have begun and not ended, each with a short description.
pub(in crate::cli) struct OpenCalls<Description> {
    by_id: BTreeMap<u64, Description>,
}

impl<Description> Default for OpenCalls<Description> {
    fn default() -> Self {
        Self {
            by_id: BTreeMap::new(),
        }
    }
}

impl<Description> OpenCalls<Description> {
    pub(in crate::cli) fn begin(&mut self, call: &Value, description: Description) {
        if self.by_id.len() == MAX_OPEN {
            self.by_id.pop_first();
        }
        self.by_id.insert(call_id(call), description);
    }

    /// The description of the call that this record ends, if that is open.
    pub(in crate::cli) fn end(&mut self, end: &Value) -> Option<Description> {
        self.by_id.remove(&call_id(end))
    }

    pub(in crate::cli) fn take_all(&mut self) -> BTreeMap<u64, Description> {
        std::mem::take(&mut self.by_id)
    }
}

/// The id of the call that a record is about.
pub(in crate::cli) fn call_id(record: &Value) -> u64 {
    record["call"].as_u64().unwrap_or_default()
}

/// Whether the agent made this call for itself, and not for the model.
pub(in crate::cli) fn is_housekeeping(call: &Value) -> bool {
    call["op"] == "housekeeping"
}

pub(in crate::cli) fn is_on_file(op: &Value) -> bool {
    op == "read" || op == "write"
}

/// How a call ended, in a few words, with the cause if one is given.
pub(in crate::cli) fn describe_end(end: &Value) -> String {
    let how = if let Value::Number(code) = &end["exitCode"] {
        format!("exit {code}")
    } else if end["outcome"] == "unknown" {
        "outcome unknown".into()
    } else {
        field(&end["outcome"], MAX_OUTCOME_CHARS)
    };

    let cause = field(&end["cause"], MAX_CAUSE_CHARS);
    if cause.is_empty() {
        return how;
    }
    format!("{how}: {cause}")
}
