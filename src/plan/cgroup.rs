//! The cgroup that holds all of a sandbox's jobs, and the totals that it bounds.

use super::path_bytes;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// A new child of a cgroup v2 folder that is delegated to the owner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlannedCgroup {
    #[serde(with = "path_bytes")]
    pub(crate) delegated: PathBuf,
    pub(crate) name: String,
    pub(crate) totals: Totals,
}

/// The most that all jobs may have together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(crate) memory_bytes: Option<u64>,
    /// 100 is all of one CPU's time.
    pub(crate) cpu_percent: Option<u64>,
}

impl PlannedCgroup {
    pub(crate) fn path(&self) -> PathBuf {
        self.delegated.join(&self.name)
    }

    /// How every refusal begins, whichever process finds the cause.
    pub(crate) fn refusal(&self) -> String {
        let keys = self.totals.keys();
        let folder = self.delegated.display();
        format!("{keys} cannot be enforced through {folder} as a cgroup v2 folder")
    }
}

impl Totals {
    /// The kernel's controllers that enforce them.
    pub(crate) fn controllers(self) -> impl Iterator<Item = &'static str> {
        let memory = self.memory_bytes.map(|_| "memory");
        let cpu = self.cpu_percent.map(|_| "cpu");
        memory.into_iter().chain(cpu)
    }

    /// What the owner has asked for, in the config's words.
    pub(crate) fn keys(self) -> &'static str {
        match (self.memory_bytes, self.cpu_percent) {
            (Some(_), Some(_)) => r#""limits.totalMemoryMiB" and "limits.cpuPercent""#,
            (Some(_), None) => r#""limits.totalMemoryMiB""#,
            (None, Some(_)) => r#""limits.cpuPercent""#,
            (None, None) => r#""cgroup""#,
        }
    }
}
