//! The steps, in order, from what the owner asks for to the plan that `jail` enforces.

use super::accounts::AccountQuery;
use super::certificates::Certificates;
use super::environment::{self, Variables};
use super::git::{Discovery, SettingsQuery};
use super::guards::GuardTable;
use super::home::{self, OwnFolders};
use super::machine::Machine;
use super::mounts::MountTable;
use super::options::{Isolation, Network, Options};
use super::protections::Protections;
use super::scaffolding::Scaffolding;
use super::stores::Store;
use super::{cgroup, grants, limits, named, own_cgroups, refusals, ssh, stage, system, toolchains};
use crate::error::{Error, Result};
use crate::plan::{
    Grant, Mount, Plan, PlannedGit, PlannedLink, PlannedLoopback, PlannedMount, ShownCgroup, View,
};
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
        .with_kept_homes(Store::Homes.place(machine));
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
    warnings.extend(pass_on_certificates(
        machine,
        &mounts,
        &nothing_hidden,
        &mut env,
        plan,
    ));
    warnings.extend(pass_on_settings(
        &needs,
        &mounts,
        &nothing_hidden,
        &mut env,
        plan,
    ));

    Ok(Decision {
        mounts,
        guards: GuardTable::default(),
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

    // What the owner named comes first, since it says which links commands could have made.
    named::show(asked, git_folder, &mut mounts)?;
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
    warnings.extend(pass_on_certificates(
        machine, &mounts, hidden, &mut env, plan,
    ));
    warnings.extend(pass_on_settings(&needs, &mounts, hidden, &mut env, plan));
    plan.stand_ins
        .extend(account.finish(machine, &mounts, &mut env));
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
        scaffolding = plan_own_root(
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
        env,
        warnings,
        watched,
        scaffolding,
    })
}

/// Returns the warnings.
fn pass_on_certificates(
    machine: &Machine,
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
    certificates.warnings
}

/// Returns the warnings.
fn pass_on_settings(
    needs: &toolchains::Needs,
    mounts: &MountTable,
    hidden: &BTreeSet<PathBuf>,
    env: &mut Variables,
    plan: &mut Plan,
) -> Vec<String> {
    let folder = home::settings_folder(plan);
    let mut warnings = Vec::new();
    for excerpt in &needs.excerpts {
        warnings.extend(excerpt.pass_on(&folder, mounts, hidden, env, plan));
    }
    warnings
}

/// Under full isolation commands have a root folder of their own, which holds only what is planned
/// here. It takes the guards out of `protections`.
fn plan_own_root(
    asked: &Options,
    machine: &Machine,
    mounts: &MountTable,
    folders: &OwnFolders,
    protections: &mut Protections,
    cgroups: Vec<ShownCgroup>,
    plan: &mut Plan,
) -> Result<Scaffolding> {
    let private_folders = home::private_folders(&folders.home, mounts);
    let scaffolding = Scaffolding::find(mounts, &private_folders, &folders.home, &asked.env);
    protections.table.pin_ways_in(private_folders.clone());

    if plan.kept_home.is_some() {
        // The home's own grant covers these, and another run could put a link on the way to them.
        plan.grants
            .retain(|grant| !grant.path.starts_with(&folders.home));
        home::plan_files_past_links(mounts, plan);
    }
    plan.grants.extend(grants::for_own_root(&private_folders));
    plan.grants.extend(grants::for_own_files(&plan.stand_ins));
    for cgroup in &cgroups {
        plan.grants.push(Grant::new(&cgroup.place, Access::Read));
    }
    for (path, target) in mounts.links().clone() {
        plan.links.push(PlannedLink { path, target });
    }

    // Sorted by path, which puts each folder before what is mounted within it.
    let mut all_mounts = mounts.shown().clone();
    if let Some(stage) = &plan.stage {
        all_mounts.retain(|path, mount| !stage::covers(stage, path, *mount));

        // An earlier run may have left a link at such a path, and its grant would go to the target.
        plan.grants.retain(|grant| {
            let folder = grant.path.parent();
            !folder.is_some_and(|folder| stage::is_staged(stage, folder))
        });
        if let Some(git) = &stage.git {
            all_mounts.insert(git.path.clone(), Mount::Write);
            plan.grants
                .push(Grant::new(PlannedGit::STORES, Access::Read));
        }
    }
    // A mount of its own lets the sealed folder be read-only alone.
    for folder in private_folders
        .into_iter()
        .chain(scaffolding.sealed.clone())
    {
        all_mounts.insert(folder, Mount::Private);
    }

    let to_planned = |(path, kind)| PlannedMount { path, kind };
    plan.view = Some(View {
        mounts: all_mounts.into_iter().map(to_planned).collect(),
        sealed: scaffolding.sealed.clone(),
        cgroups,
        guards: std::mem::take(&mut protections.guards),
        rows: protections.first_request(mounts)?,
        private_network: asked.network != Some(Network::Host),
        loopback: PlannedLoopback::default(),
        private_bytes: limits::temporary_bytes(asked, machine),
        pids: limits::pid_namespace_size(asked, machine),
    });
    Ok(scaffolding)
}

#[cfg(test)]
mod tests;
