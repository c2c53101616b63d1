//! Decides which of the network's refusals get a record. A command can cause thousands a second, and
//! each would cost the disk a line. So the first ones are recorded, and the rest are counted.

use crate::journal::NewRecord;
use std::collections::BTreeMap;
use std::mem;

/// How many of a target's refusals each get a record.
const RECORDED_SINGLY: u64 = 5;
/// How many targets are told apart.
const MAX_TARGETS: usize = 100;
/// Stands for all further targets.
pub(crate) const OTHER_TARGETS: &str = "*";

#[derive(Default)]
pub(super) struct Refusals(BTreeMap<String, Tally>);

#[derive(Default)]
struct Tally {
    total: u64,
    unrecorded: u64,
    latest_reason: String,
}

/// Refusals that are due for one record.
pub(super) struct Due {
    target: String,
    reason: String,
    count: u64,
}

impl Refusals {
    pub(super) fn count(&mut self, target: &str, reason: &str) -> Option<Due> {
        let has_room = self.0.len() < MAX_TARGETS || self.0.contains_key(target);
        let target = if has_room { target } else { OTHER_TARGETS };

        let tally = self.0.entry(target.into()).or_default();
        tally.total += 1;
        tally.unrecorded += 1;
        tally.latest_reason = reason.into();

        // Counts along the way show a flood while it lasts, and outlive a crash.
        let is_power_of_ten = tally.total == 10_u64.pow(tally.total.ilog10());
        if tally.total <= RECORDED_SINGLY || is_power_of_ten {
            return tally.take_unrecorded(target);
        }
        None
    }

    /// For the end of the run.
    pub(super) fn take_unrecorded(&mut self) -> Vec<Due> {
        self.0
            .iter_mut()
            .filter_map(|(target, tally)| tally.take_unrecorded(target))
            .collect()
    }
}

impl Tally {
    fn take_unrecorded(&mut self, target: &str) -> Option<Due> {
        if self.unrecorded == 0 {
            return None;
        }
        Some(Due {
            target: target.into(),
            reason: self.latest_reason.clone(),
            count: mem::take(&mut self.unrecorded),
        })
    }
}

impl Due {
    pub(super) fn record(&self) -> NewRecord<'_> {
        NewRecord::Network {
            target: &self.target,
            reason: &self.reason,
            count: Some(self.count).filter(|&count| count > 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_of_ever_new_targets_are_counted_together() {
        let mut refusals = Refusals::default();
        let mut records = Vec::new();
        for number in 0..5000 {
            records.extend(refusals.count(&format!("{number}.example.org:443"), "No."));
        }
        records.extend(refusals.take_unrecorded());

        let (named, others) = records.split_at(100);
        assert_eq!(named[99].target, "99.example.org:443");
        assert!(others.iter().all(|due| due.target == "*"));

        let counts: Vec<u64> = others.iter().map(|due| due.count).collect();
        assert_eq!(counts, [1, 1, 1, 1, 1, 5, 90, 900, 3900]);
    }
}
