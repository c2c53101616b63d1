//! Making the cgroup for the jobs, and setting its limits.

use crate::error::{Context, Result};
use crate::plan::{PlannedCgroup, Totals};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

/// The kernel hands out CPU time anew for each period. This one is its default.
const CPU_PERIOD_MICROS: u64 = 100_000;

/// Fails if anything is at its path already.
pub(super) fn create(planned: &PlannedCgroup) -> Result<()> {
    // They stay on afterwards, since other sandboxes may share the folder.
    for controller in planned.totals.controllers() {
        let switch_on = format!("+{controller}");
        write_setting(&planned.delegated, "cgroup.subtree_control", &switch_on)?;
    }

    fs::create_dir(planned.path()).context("cannot make a folder in it")
}

pub(super) fn set_limits(cgroup: &Path, totals: Totals) -> Result<()> {
    if let Some(bytes) = totals.memory_bytes {
        write_setting(cgroup, "memory.max", &bytes.to_string())?;

        // Else what is above the limit would only move to swap. A kernel that has no swap, or does
        // not count it, lacks the file.
        if cgroup.join("memory.swap.max").exists() {
            write_setting(cgroup, "memory.swap.max", "0")?;
        }
    }

    if let Some(percent) = totals.cpu_percent {
        let quota = percent.saturating_mul(CPU_PERIOD_MICROS / 100);
        write_setting(cgroup, "cpu.max", &format!("{quota} {CPU_PERIOD_MICROS}"))?;
    }
    Ok(())
}

/// It makes no file, so a setting that the kernel does not offer is an error.
fn write_setting(cgroup: &Path, name: &str, text: &str) -> Result<()> {
    let file = File::options().write(true).open(cgroup.join(name));
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .context(format_args!("cannot write {name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOTH: Totals = Totals {
        memory_bytes: Some(4096),
        cpu_percent: Some(150),
    };

    /// What these files of an ordinary folder hold after the limits are set.
    fn written<const N: usize>(names: [&str; N], totals: Totals) -> Result<[String; N]> {
        let folder = tempfile::tempdir().unwrap();
        for name in names {
            fs::write(folder.path().join(name), "").unwrap();
        }

        set_limits(folder.path(), totals)?;
        Ok(names.map(|name| fs::read_to_string(folder.path().join(name)).unwrap()))
    }

    #[test]
    fn each_limit_is_written_only_if_it_is_asked_for() {
        let names = ["memory.max", "memory.swap.max", "cpu.max"];
        let all = ["4096", "0", "150000 100000"];
        assert_eq!(written(names, BOTH).unwrap(), all);
        assert_eq!(written(names, Totals::default()).unwrap(), ["", "", ""]);
    }

    #[test]
    fn only_the_setting_for_swap_may_be_missing() {
        assert!(written(["memory.max", "cpu.max"], BOTH).is_ok());

        let error = written(["memory.max"], BOTH).unwrap_err().to_string();
        assert!(error.contains("cpu.max: No such file"), "{error}");
    }
}
