//! Plans the cgroup that bounds the totals, or refuses a folder or a view in which it would not.

use super::limits;
use super::machine::Machine;
use super::mountinfo::{self, Version};
use super::mounts::MountTable;
use super::options::{Isolation, Options};
use crate::error::{Context, Error, Result};
use crate::plan::{PlannedCgroup, Totals};
use crate::sys::{self, fd};
use std::fs;
use std::path::{Path, PathBuf};

const HOW_TO_DELEGATE: &str = "set \"cgroup\" to a folder that is delegated to you, \
    as by Delegate= in a systemd unit; docs/deploy.md has one";

/// Call it once all is shown. `None` means that the owner has asked for no cgroup.
pub(super) fn plan(
    asked: &Options,
    machine: &Machine,
    mounts: &MountTable,
) -> Result<Option<PlannedCgroup>> {
    let totals = limits::totals(asked);
    let Some(delegated) = &asked.cgroup else {
        if totals == Totals::default() {
            return Ok(None);
        }
        let keys = totals.keys();
        let cause = format!("{keys} cannot be enforced without a cgroup v2 folder");
        return Err(Error::invalid(cause).help(HOW_TO_DELEGATE));
    };

    let planned = PlannedCgroup {
        // The warden has another current folder. An empty path stays, and is refused below.
        delegated: std::path::absolute(delegated).unwrap_or_else(|_| delegated.clone()),
        name: format!("agent-socket-{:016x}", sys::random()?),
        totals,
    };
    check(&planned, machine, mounts)
        .context(planned.refusal())
        .map_err(Error::into_invalid)?;
    Ok(Some(planned))
}

fn check(planned: &PlannedCgroup, machine: &Machine, mounts: &MountTable) -> Result<()> {
    // With less, a command could write the cgroup's files, or ask systemd to move it elsewhere.
    if mounts.tier() != Isolation::Full {
        let cause = "without full isolation, commands could leave it";
        return Err(Error::invalid(cause).help("use full isolation, or leave it out"));
    }

    let folder = &planned.delegated;
    mounts.refuse_planted_links(folder)?;
    if !fd::is_on_cgroup_v2(&fd::locate(folder)?)? {
        return Err(Error::invalid("it is on another kind of file system").help(HOW_TO_DELEGATE));
    }

    check_holds_no_process(folder)?;
    check_controllers(folder, planned.totals)?;
    check_no_cgroup_is_writable(machine, mounts)
}

fn check_controllers(folder: &Path, totals: Totals) -> Result<()> {
    let offered = fs::read_to_string(folder.join("cgroup.controllers"))?;

    for needed in totals.controllers() {
        if !offered.split_whitespace().any(|name| name == needed) {
            let cause = format!("the {needed} controller is not delegated to it");
            let help = format!("add {needed} to Delegate= in the systemd unit");
            return Err(Error::invalid(cause).help(help));
        }
    }
    Ok(())
}

/// The kernel lets a cgroup have processes of its own, or children with limits, but not both.
fn check_holds_no_process(folder: &Path) -> Result<()> {
    // The machine's topmost cgroup is exempt, and it alone has no type.
    let is_topmost = !folder.join("cgroup.type").exists();
    if is_topmost || fs::read(folder.join("cgroup.procs"))?.is_empty() {
        return Ok(());
    }

    let help = "run them in a child of it, as DelegateSubgroup= in a systemd unit does";
    Err(Error::invalid("it has processes of its own").help(help))
}

/// Commands have the owner's uid, so only the view keeps them from the files that hold the limits.
/// Every mount of cgroup v2 can lead to those files.
fn check_no_cgroup_is_writable(machine: &Machine, mounts: &MountTable) -> Result<()> {
    let table = fs::read(machine.system_path("/proc/self/mountinfo"))?;

    for place in places_of_version_two(&table) {
        if mounts.is_partly_writable(&place) {
            let place = place.display();
            let cause = format!("commands could write in {place}, and so lift their limits");
            return Err(Error::invalid(cause).help("take it out of \"write\""));
        }
    }
    Ok(())
}

fn places_of_version_two(table: &[u8]) -> Vec<PathBuf> {
    let mut mounts = mountinfo::parse(table);
    mounts.retain(|mount| matches!(mount.version, Version::Two));
    mounts.into_iter().map(|mount| mount.place).collect()
}

#[cfg(test)]
mod tests;
