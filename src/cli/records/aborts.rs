//! Says what has cancelled a run. Its outcome does not, and its `abort` record does.

use crate::cli::printing::inert::field;
use crate::journal::{Entry, Reader};
use crate::runs::KeptRun;
use serde_json::Value;
use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom};
use std::sync::OnceLock;

/// A run writes little after its abort, and `ps` may have many journals to look at.
const TAIL_BYTES: u64 = 256 << 10;
const MAX_CAUSE_CHARS: usize = 20;
const CANCELLED: &str = "cancelled";

/// The `by` of this process's own abort. A process has one run, and so this state is global.
static OWN_CAUSE: OnceLock<Value> = OnceLock::new();

pub(in crate::cli) fn note_own(abort: &Value) {
    let _ = OWN_CAUSE.set(abort["by"].clone());
}

/// The outcome of this process's run, as in `cancelled (budget)`.
pub(in crate::cli) fn own_outcome(outcome: String) -> String {
    match OWN_CAUSE.get() {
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
    let mut file = File::open(run.journal().ok()?).ok()?;
    let tail = file.metadata().ok()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(tail)).ok()?;
    let mut reader = Reader::new(BufReader::new(file));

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
