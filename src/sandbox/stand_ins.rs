//! Notices the stand-ins that the sandbox has lost.
//!
//! The kernel drops a mount when the host replaces the file below it, as a laptop does with
//! `/etc/resolv.conf` on each new network.

use crate::plan::{PlannedFile, StandIn};
use crate::sys::fd::Status;
use std::fs::File;

/// The stand-ins that were shown at the start.
#[derive(Default)]
pub(super) struct StandIns(Vec<StandIn>);

impl StandIns {
    pub(super) fn of(planned: &[PlannedFile], root: &File) -> Self {
        let mut shown = Vec::new();
        for (index, PlannedFile { path, .. }) in planned.iter().enumerate() {
            if Status::at(root, path).is_ok_and(|found| found.is_mount_root) {
                let path = path.clone();
                shown.push(StandIn { index, path });
            }
        }
        Self(shown)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those in whose place commands now see a file of the host's. One system call for each.
    pub(super) fn lost(&self, root: &File) -> Vec<StandIn> {
        let is_lost = |stand_in: &&StandIn| {
            Status::at(root, &stand_in.path).is_ok_and(|found| !found.is_mount_root)
        };
        self.0.iter().filter(is_lost).cloned().collect()
    }
}
