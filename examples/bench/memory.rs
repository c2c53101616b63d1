//! The figures of memory that only the benchmark takes. The soak shares those in `probe`.

use crate::probe;

/// The most that this one process has had resident.
pub fn peak_mib(pid: u32) -> f64 {
    probe::figure(pid, "status", "VmHWM") / 1024.0
}

/// Of the process and all below it, with shared pages counted once.
pub fn proportional_mib(pid: u32) -> f64 {
    probe::family_mib(pid, "smaps_rollup", "Pss")
}
