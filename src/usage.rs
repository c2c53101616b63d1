//! What a call or a run has used.

use crate::sys::lock;
use crate::sys::process::Consumed;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// The CPU time, memory, storage and tokens that a call or a run has used.
///
/// Each figure is `None` where it is not known. A remote sandbox reports none, and only some agents
/// report tokens. It serialises to the journal's `usage`, which leaves out what is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    peak_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    read_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    written_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_tokens: Option<u64>,
}

impl Usage {
    /// The time on a CPU, in programs and in the kernel for them, to the millisecond.
    pub fn cpu(&self) -> Option<Duration> {
        self.cpu_ms.map(Duration::from_millis)
    }

    /// The most memory that any one process had resident. It is not a sum over processes.
    pub fn peak_bytes(&self) -> Option<u64> {
        self.peak_bytes
    }

    /// The bytes read from storage. What came from the kernel's cache does not count.
    pub fn read_bytes(&self) -> Option<u64> {
        self.read_bytes
    }

    /// The bytes written for storage. Pipes, sockets and files in memory do not count.
    pub fn written_bytes(&self) -> Option<u64> {
        self.written_bytes
    }

    /// The tokens that the model was given, as the agent reports them.
    pub fn input_tokens(&self) -> Option<u64> {
        self.input_tokens
    }

    /// The tokens that the model produced, as the agent reports them.
    pub fn output_tokens(&self) -> Option<u64> {
        self.output_tokens
    }

    pub(crate) fn of_tokens(input_tokens: Option<u64>, output_tokens: Option<u64>) -> Self {
        Self {
            input_tokens,
            output_tokens,
            ..Self::default()
        }
    }

    pub(crate) fn of_processes(consumed: Consumed) -> Self {
        Self {
            cpu_ms: Some(consumed.cpu_micros / 1000),
            peak_bytes: Some(consumed.peak_bytes),
            read_bytes: Some(consumed.read_bytes),
            written_bytes: Some(consumed.written_bytes),
            ..Self::default()
        }
    }

    /// Both together. The figures come from agents and sandboxes, so no sum may overflow.
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            cpu_ms: sum(self.cpu_ms, other.cpu_ms),
            peak_bytes: self.peak_bytes.max(other.peak_bytes),
            read_bytes: sum(self.read_bytes, other.read_bytes),
            written_bytes: sum(self.written_bytes, other.written_bytes),
            input_tokens: sum(self.input_tokens, other.input_tokens),
            output_tokens: sum(self.output_tokens, other.output_tokens),
        }
    }

    /// What processes have used since the run's total was `earlier`. A peak cannot be divided.
    pub(crate) fn processes_since(self, earlier: Self) -> Self {
        let more = |now: Option<u64>, then: Option<u64>| {
            now.map(|now| now.saturating_sub(then.unwrap_or(0)))
        };
        Self {
            cpu_ms: more(self.cpu_ms, earlier.cpu_ms),
            peak_bytes: self.peak_bytes,
            read_bytes: more(self.read_bytes, earlier.read_bytes),
            written_bytes: more(self.written_bytes, earlier.written_bytes),
            ..Self::default()
        }
    }

    /// Whether no figure is known. Records then have no `usage`.
    pub(crate) fn is_unknown(&self) -> bool {
        *self == Self::default()
    }
}

/// Adds up what one call uses. Clones share the count.
#[derive(Clone, Default)]
pub(crate) struct Meter(Arc<Mutex<Usage>>);

impl Meter {
    pub(crate) fn add(&self, more: Usage) {
        let mut usage = lock(&self.0);
        *usage = usage.plus(more);
    }

    pub(crate) fn read(&self) -> Usage {
        *lock(&self.0)
    }
}

/// The sum of those that are known.
fn sum(first: Option<u64>, second: Option<u64>) -> Option<u64> {
    match (first, second) {
        (Some(first), Some(second)) => Some(first.saturating_add(second)),
        _ => first.or(second),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn read(record: Value) -> Usage {
        serde_json::from_value(record).unwrap()
    }

    #[test]
    fn each_figure_has_the_name_of_the_records() {
        let record = json!({
            "cpuMs": 1, "peakBytes": 2, "readBytes": 3, "writtenBytes": 4,
            "inputTokens": 5, "outputTokens": 6,
        });
        let usage = read(record.clone());

        assert_eq!(usage.cpu(), Some(Duration::from_millis(1)));
        assert_eq!(usage.peak_bytes(), Some(2));
        assert_eq!(usage.read_bytes(), Some(3));
        assert_eq!(usage.written_bytes(), Some(4));
        assert_eq!(usage.input_tokens(), Some(5));
        assert_eq!(usage.output_tokens(), Some(6));
        assert_eq!(json!(usage), record);
    }

    #[test]
    fn what_is_unknown_is_left_out() {
        let only_input = Usage::of_tokens(Some(0), None);
        assert_eq!(json!(only_input), json!({"inputTokens": 0}));
        assert!(!only_input.is_unknown());
        assert!(read(json!({})).is_unknown());
    }

    #[test]
    fn figures_add_up_without_overflow_and_the_peak_is_the_larger() {
        let first = read(json!({"cpuMs": 1, "peakBytes": 9, "readBytes": u64::MAX}));
        let second = read(json!({"cpuMs": 2, "peakBytes": 7, "readBytes": 1, "inputTokens": 5}));

        let both = json!({"cpuMs": 3, "peakBytes": 9, "readBytes": u64::MAX, "inputTokens": 5});
        assert_eq!(json!(first.plus(second)), both);
        assert_eq!(json!(second.plus(first)), both);
    }
}
