//! Finds how much memory the limits allow.

use super::findings::{Findings, State};
use crate::Limits;
use crate::error::Result;
use crate::host::Setup;
use crate::sandbox::SandboxFacts;

pub(super) fn add_memory(findings: &mut Findings, setup: &Setup) -> Result<()> {
    findings.add("host memory", State::Info, &host_memory(&setup.limits))?;
    if let Some(local) = setup.local() {
        findings.add("sandbox memory", State::Info, &sandbox_memory(local))?;
    }
    Ok(())
}

fn host_memory(limits: &Limits) -> String {
    let mib = limits.worst_case_bytes() >> 20;
    format!("at most about {mib} MiB for buffers, if every call fills its own at once")
}

fn sandbox_memory(facts: &SandboxFacts) -> String {
    if let Some(mib) = facts.total_memory_mib {
        return format!("at most {mib} MiB, temporary files included");
    }

    let temporary_files = match facts.tmp_mib {
        Some(mib) => format!("{mib} MiB of temporary files"),
        None => "no bound on temporary files".into(),
    };
    let (Some(each), Some(processes)) = (facts.memory_mib, facts.processes) else {
        return format!(
            "unbounded, and {temporary_files}; \
             set limits.totalMemoryMiB, or limits.memoryMiB and limits.processes"
        );
    };

    let total = each
        .saturating_mul(processes)
        .saturating_add(facts.tmp_mib.unwrap_or(0));
    let parts = format!("{processes} processes of {each} MiB");
    match facts.tmp_mib {
        Some(_) => format!(
            "at most {total} MiB: {parts}, and {temporary_files}; shared mappings are extra"
        ),
        None => format!(
            "at most {total} MiB: {parts}; shared mappings are extra, with {temporary_files}"
        ),
    }
}
