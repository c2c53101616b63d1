//! Finds whether a cgroup bounds what all commands use together.

use super::findings::{Findings, State};
use super::lines::item;
use crate::error::Result;
use crate::host::Setup;

pub(super) fn add_totals(findings: &mut Findings, setup: &Setup) -> Result<()> {
    let Some(facts) = setup.local() else {
        return Ok(());
    };
    let Some(cgroup) = &facts.cgroup else {
        return findings.add(
            "totals",
            State::NotEnforced,
            "NOT bounded: limits.totalMemoryMiB and limits.cpuPercent need \"cgroup\", \
             a delegated cgroup v2 folder",
        );
    };

    // The sandbox would not have started unless a process had entered its cgroup.
    let folder = item(&cgroup.to_string_lossy());
    let memory = match facts.total_memory_mib {
        Some(mib) => format!("{mib} MiB of memory"),
        None => "no limit on memory".into(),
    };
    let cpu = match facts.cpu_percent {
        Some(percent) => format!("{percent}% of one CPU"),
        None => "no limit on CPU".into(),
    };
    findings.add(
        "totals",
        State::Ok,
        &format!("{memory} and {cpu}, in a new cgroup below {folder}"),
    )
}
