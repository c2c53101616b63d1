//! The steps, in order, from what the owner asks for to the plan that `jail` enforces.

use super::accounts::AccountQuery;
use super::certificates::Certificates;
use super::environment::{self, Variables};
use super::git::{Discovery, SettingsQuery};
use super::guards::GuardTable;
use super::machine::Machine;
use super::mounts::MountTable;
use super::options::{Isolation, Options};
use super::protections::Protections;
use super::scaffolding::Scaffolding;
use super::stores::Store;
use super::{
    cgroup, grants, home, limits, named, own_cgroups, own_root, refusals, ssh, stage, system,
    toolchains,
};
use crate::error::{Error, Result};
use crate::plan::{Grant, Plan};
use crate::sys::landlock::Access;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The first version of Landlock forbids every rename between folders.
const OLDEST_USABLE_ABI: u32 = 2;

/// What the host keeps while the sandbox runs.
pub(crate) struct Decision {
    pub(crate) mounts: MountTable,
    pub(crate) guards: GuardTable,
    /// The repository's git folder, if it is shown from outside the workspace.
    pub(crate) git_folder: Option<PathBuf>,
    /// The variables that every command gets.
    pub(crate) env: Variables,
    /// What the owner should know of what cannot be guarded.
    pub(crate) warnings: Vec<String>,
    /// With a stage: the host's folders whose change means that its view is out of date.
    pub(crate) watched: Vec<PathBuf>,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub(crate) scaffolding: Scaffolding,
}

/// Plans a sandbox in `tier`, which is never `Auto`.
pub(crate) fn decide(
    asked: &Options,
    tier: Isolation,
    machine: &Machine,
) -> Result<(Plan, Decision)> {
    refusals::check(asked, tier, machine)?;

    let mounts = MountTable::new(tier, resolve_workspace(&asked.workspace)?)
        .with_kept_homes(Store::Homes.resolved(machine));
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
    let account = AccountQuery::start(machine, &mounts);
    let folders = home::choose_folders(asked, machine, &mut mounts, plan)?;
    let mut warnings = Vec::new();

    // A kept home lacks the owner's settings and toolchains here too. Nothing needs to be shown.
    let mut needs = toolchains::Needs::default();
    if plan.kept_home.is_some() {
        let mut unused = MountTable::new(Isolation::None, mounts.workspace().into());
        needs = toolchains::show(asked, machine, &mut unused);
        needs.plan_home(&folders.home, &mounts, plan);

        let settings = SettingsQuery::start(asked, machine, &mounts).finish(&mut warnings);
        home::plan_git_files(&settings, machine, &mounts, &folders.home, plan);
    }

    let mut env = environment::for_commands(asked, machine, &folders, &needs);
    account.finish(machine, &mounts, &mut env);
    let nothing_hidden = BTreeSet::new();
    let lacks = pass_on_copies(machine, &needs, &mounts, &nothing_hidden, &mut env, plan);
    warnings.extend(lacks);

    Ok(Decision {
        mounts,
        guards: GuardTable::default(),
        git_folder: None,
        env,
        warnings,
        watched: Vec::new(),
        scaffolding: Scaffolding::default(),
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
    let mut git = Discovery::start(mounts.workspace(), machine);
    let mut protections = Protections::new()?;

    // In a kept home, commands can write the pointer back as well.
    let git_folder = git.outside_folder();
    let git_folder = git_folder.filter(|folder| !mounts.is_in_a_kept_home(folder));
    let git_folder = git_folder.map(Path::to_owned);

    // What the owner named comes first, since it says which links commands could have made.
    named::show(asked, git_folder.as_deref(), &mut mounts)?;
    plan.stage = stage::plan(asked, machine, &mounts)?;
    if let Some(stage) = &plan.stage {
        mounts.cover_workspace_with(stage);
    }
    stage::plan_git(&mut git, &mut mounts, plan)?;
    system::show_devices(machine, &mut mounts);
    protections.freeze_read_only_paths(&mounts)?;

    // These may start programs, which work on their answers meanwhile.
    let git_settings = SettingsQuery::start(asked, machine, &mounts);
    let account = AccountQuery::start(machine, &mounts);

    // What ordinary work needs.
    system::show_folders(asked, machine, &mut mounts);
    let cgroups = own_cgroups::show(asked, machine, &mut mounts);
    let needs = toolchains::show(asked, machine, &mut mounts);
    let git_warnings = git.check_view(&mut mounts);
    let folders = home::choose_folders(asked, machine, &mut mounts, plan)?;
    needs.plan_home(&folders.home, &mounts, plan);

    // What must stay unread within all that.
    protections.hide_stores(asked, machine, &mut mounts, plan.stage.as_ref())?;
    protections.hide_named(asked, machine, &mounts)?;
    protections.protect_configs(asked, machine, &mounts, plan.stage.as_ref())?;
    protections.hide_toolchains_secrets(asked, &needs.secrets, &mounts)?;
    let secrets = system::secrets(asked, machine, &mounts);
    protections.hide_system_secrets(&secrets, plan.landlock_abi, &mounts)?;

    plan.grants = grants::for_shown(&mounts, protections.table.hidden(), &secrets);
    let mut warnings = std::mem::take(&mut protections.warnings);
    warnings.extend(git_warnings);

    // What is made for the sandbox, from the owner's own.
    let mut env = environment::for_commands(asked, machine, &folders, &needs);
    let hidden = protections.table.hidden();
    let lacks = pass_on_copies(machine, &needs, &mounts, hidden, &mut env, plan);
    warnings.extend(lacks);
    let account_files = account.finish(machine, &mounts, &mut env);
    plan.stand_ins.extend(account_files);

    let settings = git_settings.finish(&mut warnings);
    home::plan_git_files(&settings, machine, &mounts, &folders.home, plan);
    home::set_lfs_for_agent(&settings, plan, &mut env);
    home::plan_zsh_file(asked, machine, &folders.home, plan);

    let mut watched = Vec::new();
    if plan.stage.is_some() {
        watched = git.own_folders(mounts.workspace());
        watched.push(mounts.workspace().into());
    }

    let mut scaffolding = Scaffolding::default();
    if mounts.tier() == Isolation::Full {
        plan.stand_ins.extend(ssh::included_files(machine, &mounts));
        let mut repository = match &plan.stage {
            Some(planned) => stage::repository_outside(planned, git, &mounts)?,
            None => git.finish(&mounts)?,
        };
        warnings.append(&mut repository.warnings);
        protections.freeze_repository(repository, &mounts)?;
        protections.guards.extend(system::proc_guards(machine));
        scaffolding = own_root::plan(
            asked,
            machine,
            &mounts,
            &folders,
            &mut protections,
            cgroups,
            plan,
        )?;
    } else {
        plan.grants.push(grants::for_shared_proc());
    }

    Ok(Decision {
        mounts,
        guards: protections.table,
        git_folder,
        env,
        warnings,
        watched,
        scaffolding,
    })
}

/// Gives commands the owner's certificates and toolchains' settings. Returns the warnings.
fn pass_on_copies(
    machine: &Machine,
    needs: &toolchains::Needs,
    mounts: &MountTable,
    hidden: &BTreeSet<PathBuf>,
    env: &mut Variables,
    plan: &mut Plan,
) -> Vec<String> {
    let folder = home::certificates_folder(plan);
    let mut certificates = Certificates::new(machine, mounts, hidden, &folder);
    certificates.pass_on(env);

    if !certificates.copies.is_empty() {
        plan.grants.push(Grant::new(&folder, Access::Read));
    }
    plan.files.extend(certificates.copies);
    let mut warnings = certificates.warnings;

    let folder = home::settings_folder(plan);
    for excerpt in &needs.excerpts {
        warnings.extend(excerpt.pass_on(&folder, mounts, hidden, env, plan));
    }
    warnings
}

#[cfg(test)]
mod tests;
