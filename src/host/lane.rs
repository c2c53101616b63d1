//! The three lanes of workers. They do not borrow from each other, so a poll never waits behind a
//! build.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Lane {
    /// Shell commands.
    Long,
    /// File operations, polls and the policy.
    Short,
    /// The owner's tools.
    Tool,
}

/// One value for each lane.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct PerLane<T> {
    pub(super) long: T,
    pub(super) short: T,
    pub(super) tool: T,
}

impl<T> PerLane<T> {
    pub(super) fn of(&self, lane: Lane) -> &T {
        match lane {
            Lane::Long => &self.long,
            Lane::Short => &self.short,
            Lane::Tool => &self.tool,
        }
    }
}
