//! The steps, in order, from what the owner asks for to the plan that `jail` enforces.

use super::environment::{self, Variables};
use super::git::Discovery;
use super::guards::GuardTable;
use super::home::{self, OwnFolders};
use super::machine::Machine;
use super::mounts::MountTable;
use super::options::{Isolation, Network, Options};
use super::protections::Protections;
use super::{cgroup, grants, limits, named, refusals, system, toolchains};
use crate::error::{Error, Result};
use crate::plan::{Mount, Plan, PlannedLink, PlannedMount, View};
use std::fs;
use std::path::{Path, PathBuf};

/// The first version of Landlock forbids every rename between folders.
const OLDEST_USABLE_ABI: u32 = 2;

/// What the host keeps while the sandbox runs.
pub(crate) struct Decision {
    pub(crate) mounts: MountTable,
    pub(crate) guards: GuardTable,
    /// The variables that every command gets.
    pub(crate) env: Variables,
    /// What the owner should know of what cannot be guarded.
    pub(crate) warnings: Vec<String>,
}

/// Plans a sandbox in `tier`, which is never `Auto`.
pub(crate) fn decide(
    asked: &Options,
    tier: Isolation,
    machine: &Machine,
) -> Result<(Plan, Decision)> {
    refusals::check(asked, tier, machine)?;

    let mounts = MountTable::new(tier, resolve_workspace(&asked.workspace)?);
    let mut plan = Plan {
        limits: limits::per_process(asked, tier, machine),
        ..Plan::default()
    };

    let decision = if tier == Isolation::None {
        leave_unconfined(asked, machine, mounts, &mut plan)?
    } else {
        confine(asked, machine, mounts, &mut plan)?
    };
    plan.cgroup = cgroup::plan(asked, machine, &decision.mounts)?;
    Ok((plan, decision))
}

/// The workspace's path without links, provided that it is a folder which we can list.
fn resolve_workspace(workspace: &Path) -> Result<PathBuf> {
    let unusable = |error| {
        let workspace = workspace.display();
        Error::invalid(format!("cannot use the workspace {workspace}: {error}"))
    };

    let resolved = workspace.canonicalize().map_err(unusable)?;
    fs::read_dir(&resolved).map_err(unusable)?;
    Ok(resolved)
}

fn leave_unconfined(
    asked: &Options,
    machine: &Machine,
    mut mounts: MountTable,
    plan: &mut Plan,
) -> Result<Decision> {
    let folders = home::choose_folders(asked, machine, &mut mounts, plan)?;

    Ok(Decision {
        mounts,
        guards: GuardTable::default(),
        env: environment::for_commands(asked, machine, &folders, None),
        warnings: Vec::new(),
    })
}

fn confine(
    asked: &Options,
    machine: &Machine,
    mut mounts: MountTable,
    plan: &mut Plan,
) -> Result<Decision> {
    plan.confined = true;
    if machine.landlock_abi >= OLDEST_USABLE_ABI {
        plan.landlock_abi = machine.landlock_abi;
    }
    let git = Discovery::start(mounts.workspace(), machine);
    let mut protections = Protections::new()?;

    // What the owner named comes first, since it says which links commands could have made.
    named::show(asked, git.outside_folder(), &mut mounts)?;
    system::show_devices(machine, &mut mounts);
    protections.freeze_read_only_paths(&mounts)?;

    // What ordinary work needs.
    system::show_folders(asked, machine, &mut mounts);
    let rust = toolchains::show(asked, machine, &mut mounts);
    let folders = home::choose_folders(asked, machine, &mut mounts, plan)?;
    home::plan_home_files(asked, machine, &folders.home, rust.as_ref(), plan);

    // What must stay unread within all that.
    protections.hide_named(asked, machine, &mounts)?;
    if let Some(rust) = &rust {
        protections.hide_cargo_credentials(asked, &rust.cargo, &mounts)?;
    }
    let secrets = system::secrets(asked, machine, &mounts);
    protections.hide_system_secrets(&secrets, plan.landlock_abi, &mounts)?;

    plan.grants = grants::for_shown(&mounts, protections.table.hidden(), &secrets);
    let mut warnings = std::mem::take(&mut protections.warnings);
    if mounts.tier() == Isolation::Full {
        let mut repository = git.finish(&mounts)?;
        warnings.append(&mut repository.warnings);
        protections.freeze_repository(repository, &mounts)?;
        protections.guards.extend(system::proc_guards(machine));
        plan_own_root(asked, machine, &mounts, &folders, &mut protections, plan)?;
    } else {
        plan.grants.push(grants::for_shared_proc());
    }

    Ok(Decision {
        mounts,
        guards: protections.table,
        env: environment::for_commands(asked, machine, &folders, rust.as_ref()),
        warnings,
    })
}

/// Under full isolation commands have a root folder of their own, which holds only what is planned
/// here. It takes the guards out of `protections`.
fn plan_own_root(
    asked: &Options,
    machine: &Machine,
    mounts: &MountTable,
    folders: &OwnFolders,
    protections: &mut Protections,
    plan: &mut Plan,
) -> Result<()> {
    let private_folders = home::private_folders(&folders.home, mounts);
    plan.grants.extend(grants::for_own_root(&private_folders));
    plan.grants.extend(grants::for_own_files(&plan.stand_ins));
    for (path, target) in mounts.links().clone() {
        plan.links.push(PlannedLink { path, target });
    }

    // Sorted by path, which puts each folder before what is mounted within it.
    let mut all_mounts = mounts.shown().clone();
    for folder in private_folders {
        all_mounts.insert(folder, Mount::Private);
    }

    let to_planned = |(path, kind)| PlannedMount { path, kind };
    plan.view = Some(View {
        mounts: all_mounts.into_iter().map(to_planned).collect(),
        guards: std::mem::take(&mut protections.guards),
        rows: protections.first_request(mounts)?,
        private_network: asked.network != Some(Network::Host),
        private_bytes: limits::temporary_bytes(asked, machine),
        pids: limits::pid_namespace_size(asked, machine),
    });
    Ok(())
}

#[cfg(test)]
mod tests;
