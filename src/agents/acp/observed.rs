//! Decides which of the things that an agent did without asking get a record. One message can name
//! thousands, and each would cost the disk a line. So what exceeds ordinary work is only counted.

use crate::action::{Action, ActionKind};
use crate::journal::NewRecord;
use crate::outcome::CallOutcome;
use std::mem;
use std::time::{Duration, Instant};

/// How many of a tool call's reads, and of its writes, each get a record.
const PATHS_RECORDED_SINGLY: u64 = 10;
/// How many records may come at once.
const MAX_BURST: u32 = 1000;
/// After a burst, there is room for one more record each time that this has passed. No model
/// works so fast for long.
const RECORD_INTERVAL: Duration = Duration::from_millis(500);
/// Stands for all that a count is of.
const OTHER_TARGETS: &str = "*";

pub(super) struct Observations {
    /// When there will be room for a whole burst again.
    rested_at: Instant,
    /// How many actions of this run have found no room.
    flood_total: u64,
    unrecorded: u64,
}

/// Actions that are due for one record.
pub(super) struct Due {
    op: ActionKind,
    target: String,
    outcome: CallOutcome,
    /// `None` if the target names the one action.
    count: Option<u64>,
}

impl Observations {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            rested_at: now,
            flood_total: 0,
            unrecorded: 0,
        }
    }

    /// Takes in the actions of one tool call.
    pub(super) fn count(
        &mut self,
        actions: Vec<Action>,
        outcome: CallOutcome,
        now: Instant,
    ) -> Vec<Due> {
        let mut records = Vec::new();
        for due in summary(actions, outcome) {
            if self.take_room(now) {
                records.push(due);
            } else {
                records.extend(self.count_as_flood(due.count.unwrap_or(1)));
            }
        }
        records
    }

    /// For the end of the run.
    pub(super) fn take_unrecorded(&mut self) -> Option<Due> {
        if self.unrecorded == 0 {
            return None;
        }
        Some(Due {
            op: ActionKind::Unknown,
            target: OTHER_TARGETS.into(),
            outcome: CallOutcome::Unknown,
            count: Some(mem::take(&mut self.unrecorded)),
        })
    }

    fn take_room(&mut self, now: Instant) -> bool {
        let rested_at = self.rested_at.max(now) + RECORD_INTERVAL;
        if rested_at > now + RECORD_INTERVAL * MAX_BURST {
            return false;
        }

        self.rested_at = rested_at;
        true
    }

    fn count_as_flood(&mut self, count: u64) -> Option<Due> {
        let magnitude_before = self.flood_total.checked_ilog10();
        self.flood_total += count;
        self.unrecorded += count;

        // A count at each power of ten shows a flood while it lasts, and outlives a crash.
        if self.flood_total.checked_ilog10() > magnitude_before {
            return self.take_unrecorded();
        }
        None
    }
}

/// The first few actions of each kind, and a count of the rest.
fn summary(actions: Vec<Action>, outcome: CallOutcome) -> Vec<Due> {
    let mut summary = Vec::new();
    let mut reads = 0;
    let mut writes = 0;

    for action in actions {
        let place_in_its_kind = match action.kind {
            ActionKind::Read => {
                reads += 1;
                reads
            }
            ActionKind::Write => {
                writes += 1;
                writes
            }
            // A tool call has one of each other kind at most.
            _ => 1,
        };
        if place_in_its_kind <= PATHS_RECORDED_SINGLY {
            summary.push(Due {
                op: action.kind,
                target: action.target,
                outcome,
                count: None,
            });
        }
    }

    for (op, total) in [(ActionKind::Read, reads), (ActionKind::Write, writes)] {
        if total > PATHS_RECORDED_SINGLY {
            summary.push(Due {
                op,
                target: OTHER_TARGETS.into(),
                outcome,
                count: Some(total - PATHS_RECORDED_SINGLY),
            });
        }
    }
    summary
}

impl Due {
    pub(super) fn record(&self) -> NewRecord<'_> {
        NewRecord::Observed {
            op: self.op,
            target: &self.target,
            outcome: self.outcome,
            count: self.count,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::action::Via;

    /// The count of each record, for 5,000 commands that come so far apart.
    fn counts_at(interval: Duration) -> Vec<Option<u64>> {
        let start = Instant::now();
        let mut observations = Observations::new(start);

        let mut records = Vec::new();
        for number in 0..5000 {
            let actions = vec![Action::by_route(ActionKind::Shell, Via::Permission, "ls")];
            let now = start + interval * number;
            records.extend(observations.count(actions, CallOutcome::Ok, now));
        }
        records.extend(observations.take_unrecorded());
        records.iter().map(|due| due.count).collect()
    }

    #[test]
    fn a_flood_is_counted_and_a_long_run_is_recorded_whole() {
        let flood = counts_at(Duration::ZERO);
        assert_eq!(flood[..1000], [None; 1000]);
        assert_eq!(flood[1000..], [1, 9, 90, 900, 3000].map(Some));

        assert_eq!(counts_at(Duration::from_secs(1)), [None; 5000]);
    }
}
