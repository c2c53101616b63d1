//! Finds the records of one call in a journal, which may hold many runs.

use super::journal_at_path::JournalAtPath;
use super::run_records::RunRecords;
use crate::cli::printing::inert::inert;
use crate::cli::which_run::{IdSearch, Meant};
use crate::error::{Error, Result};
use serde_json::Value;
use std::path::Path;

/// One run's records about one call. Those that the journal lacks are null.
#[derive(Default)]
pub(super) struct Found {
    pub(super) run: Value,
    pub(super) workspace: Value,
    pub(super) call: Value,
    pub(super) approval: Value,
    pub(super) end: Value,
    last_call: u64,
}

/// It looks in the last of the runs that `id_start` and `kept` allow.
pub(super) fn find_call(
    path: &Path,
    number: u64,
    id_start: Option<&str>,
    mut kept: Option<RunRecords>,
) -> Result<Found> {
    let mut journal = JournalAtPath::open(path)?;
    let mut search = id_start.map(IdSearch::new);
    let mut found = Found::default();

    while let Some(record) = journal.next(false)? {
        let record = record.json();
        if kept.as_mut().is_some_and(|run| !run.has(record)) {
            continue;
        }
        if let Some(search) = &mut search
            && !record["run"].as_str().is_some_and(|id| search.offer(id))
        {
            continue;
        }

        // A file that was rotated begins in the middle of a run.
        if record["type"] == "start" || record["run"] != found.run {
            found = Found::in_run_of(record);
        }
        found.take(record, number);
    }

    if let Some(search) = &search {
        require_one_run(search)?;
    }
    if found.call.is_null() {
        return Err(found.lacks(number));
    }
    Ok(found)
}

fn require_one_run(search: &IdSearch) -> Result<()> {
    let start = search.start;
    Err(Error::invalid(match search.meant {
        Meant::One(_) => return Ok(()),
        Meant::None => format!("no run in the journal has an id that starts with {start:?}"),
        Meant::Several => format!("the ids of several runs in the journal start with {start:?}"),
    }))
}

impl Found {
    fn in_run_of(first: &Value) -> Self {
        Self {
            run: first["run"].clone(),
            workspace: first["policy"]["sandbox"]["workspace"].clone(),
            ..Self::default()
        }
    }

    fn take(&mut self, record: &Value, number: u64) {
        let Some(call) = record["call"].as_u64() else {
            return;
        };
        self.last_call = self.last_call.max(call);

        let place = match record["type"].as_str() {
            Some("call") => &mut self.call,
            Some("approval") => &mut self.approval,
            Some("end") => &mut self.end,
            _ => return,
        };
        if call == number {
            *place = record.clone();
        }
    }

    fn lacks(&self, number: u64) -> Error {
        let which = match self.run.as_str() {
            Some(id) => format!("the run {}", inert(id)),
            None => "the journal's last run".into(),
        };
        let help = match self.last_call {
            0 => "it has no calls at all; --run names another".into(),
            last => format!("its last is {last}; --run names another run"),
        };
        Error::invalid(format!("{which} has no call {number}")).help(help)
    }
}
