//! The counts with which a report sums a run up.

use serde_json::Value;
use std::collections::BTreeMap;

/// It has only the rows that something was counted in.
#[derive(Default)]
pub(super) struct Totals(pub(super) BTreeMap<Row, u64>);

impl Totals {
    /// `end` is null for a call that has had none.
    pub(super) fn count_call(&mut self, op: Row, end: &Value) {
        self.add(op, 1);
        if let Some(outcome) = Row::of_end(end) {
            self.add(outcome, 1);
        }
    }

    /// Returns how many refusals this `network` record stands for.
    pub(super) fn count_refusals(&mut self, record: &Value) -> u64 {
        let count = record["count"].as_u64().unwrap_or(1);
        self.add(Row::NetworkRefusals, count);
        count
    }

    fn add(&mut self, row: Row, more: u64) {
        let total = self.0.entry(row).or_default();
        *total = total.saturating_add(more);
    }
}

/// A row of a run's summary. The rows are printed in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Row {
    Shell,
    Read,
    Write,
    Tool,
    UnknownOp,
    Failed,
    Denied,
    Timeout,
    NetworkRefusals,
}

impl Row {
    /// Each with its key in JSON.
    pub(super) const KEYS: [(Self, &str); 9] = [
        (Self::Shell, "shell"),
        (Self::Read, "read"),
        (Self::Write, "write"),
        (Self::Tool, "tool"),
        (Self::UnknownOp, "unknown"),
        (Self::Failed, "failed"),
        (Self::Denied, "denied"),
        (Self::Timeout, "timeout"),
        (Self::NetworkRefusals, "networkRefusals"),
    ];

    pub(super) fn of_call(call: &Value) -> Self {
        match call["op"].as_str() {
            Some("shell") => Self::Shell,
            Some("read") => Self::Read,
            Some("write") => Self::Write,
            Some("tool") => Self::Tool,
            _ => Self::UnknownOp,
        }
    }

    fn of_end(end: &Value) -> Option<Self> {
        match end["outcome"].as_str() {
            Some("failed") => Some(Self::Failed),
            Some("denied") => Some(Self::Denied),
            Some("timeout") => Some(Self::Timeout),
            _ => None,
        }
    }

    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Shell => "shell",
            Self::Read => "read",
            Self::Write => "write",
            Self::Tool => "tool",
            Self::UnknownOp => "unknown",
            Self::Failed => "failed",
            Self::Denied => "denied",
            Self::Timeout => "timeout",
            Self::NetworkRefusals => "network refusals",
        }
    }
}
