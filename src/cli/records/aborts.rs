//! Says what has cancelled a run. Its outcome does not, and its `abort` record does.

use crate::cli::printing::inert::field;
use crate::journal::{Entry, Reader};
use crate::runs::KeptRun;
use crate::sys::fd;
use serde_json::Value;
use std::io::{BufReader, Read, Seek, SeekFrom};

/// A run writes little after its abort, and `ps` may have many journals to look at.
const TAIL_BYTES: u64 = 256 << 10;
const MAX_CAUSE_CHARS: usize = 20;
const CANCELLED: &str = "cancelled";

/// An outcome with the `by` of the run's abort, as in `cancelled (budget)`.
pub(in crate::cli) fn outcome_with_cause(outcome: String, aborted_by: Option<&Value>) -> String {
    match aborted_by {
        Some(by) if outcome == CANCELLED => cancelled_by(by),
        _ => outcome,
    }
}

/// The same for a kept run's state. It is not inert.
pub(in crate::cli) fn kept_state(run: &KeptRun) -> String {
    if run.state() == CANCELLED
        && let Some(by) = cause_in_journal(run)
    {
        return cancelled_by(&by);
    }
    run.state().into()
}

fn cancelled_by(by: &Value) -> String {
    format!("{CANCELLED} ({})", field(by, MAX_CAUSE_CHARS))
}

fn cause_in_journal(run: &KeptRun) -> Option<Value> {
    // A journal that the owner has named may since have been in commands' reach.
    let mut file = fd::open_without_waiting(&run.journal().ok()?).ok()?;
    let tail = file.metadata().ok()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(tail)).ok()?;
    let mut reader = Reader::new(BufReader::new(file.take(TAIL_BYTES)));

    // A journal that the owner has named may hold other runs, even with the same id.
    let described = &run.description;
    let lifetime = described.started.as_str()..=described.ended.as_deref()?;

    loop {
        // The tail may begin in the middle of a line.
        let Entry::Record(record) = reader.next(false).ok()?? else {
            continue;
        };
        let record = record.json();

        let is_of_run =
            record["run"] == *described.id && lifetime.contains(&record["time"].as_str()?);
        if is_of_run && record["type"] == "abort" {
            return Some(record["by"].clone());
        }
    }
}
