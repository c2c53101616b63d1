//! Plans the root folder that commands have under full isolation. It holds nothing else.

use super::home::{self, OwnFolders};
use super::machine::Machine;
use super::mounts::MountTable;
use super::options::{Network, Options};
use super::protections::Protections;
use super::scaffolding::Scaffolding;
use super::{grants, limits, stage};
use crate::error::Result;
use crate::plan::{
    Grant, Mount, Plan, PlannedGit, PlannedLink, PlannedLoopback, PlannedMount, PlannedStage,
    ShownCgroup, View,
};
use crate::sys::landlock::Access;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Sets the plan's view. It takes the guards out of `protections`.
pub(super) fn plan(
    asked: &Options,
    machine: &Machine,
    mounts: &MountTable,
    folders: &OwnFolders,
    protections: &mut Protections,
    cgroups: Vec<ShownCgroup>,
    plan: &mut Plan,
) -> Result<Scaffolding> {
    let mut private_folders = home::private_folders(&folders.home, mounts);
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
    if let Some(stage) = &plan.stage {
        fit_grants_to(stage, &mut plan.grants);
    }

    for (path, target) in mounts.links() {
        plan.links.push(PlannedLink {
            path: path.clone(),
            target: target.clone(),
        });
    }

    // A mount of its own lets the sealed folder be read-only alone.
    private_folders.extend(scaffolding.sealed.clone());

    plan.view = Some(View {
        mounts: all_mounts(mounts, plan.stage.as_ref(), private_folders),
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

fn fit_grants_to(stage: &PlannedStage, grants: &mut Vec<Grant>) {
    // An earlier run may have left a link at such a path, and its grant would go to the target.
    grants.retain(|grant| {
        let folder = grant.path.parent();
        !folder.is_some_and(|folder| stage::is_staged(stage, folder))
    });

    if stage.git.is_some() {
        grants.push(Grant::new(PlannedGit::STORES, Access::Read));
    }
}

/// Sorted by path, which puts each folder before what is mounted within it.
fn all_mounts(
    mounts: &MountTable,
    stage: Option<&PlannedStage>,
    private_folders: Vec<PathBuf>,
) -> Vec<PlannedMount> {
    let mut all = BTreeMap::new();
    for (path, &mount) in mounts.shown() {
        if !stage.is_some_and(|stage| stage::covers(stage, path, mount)) {
            all.insert(path.clone(), mount);
        }
    }
    if let Some(git) = stage.and_then(|stage| stage.git.as_ref()) {
        all.insert(git.path.clone(), Mount::Write);
    }
    for folder in private_folders {
        all.insert(folder, Mount::Private);
    }

    let to_planned = |(path, kind)| PlannedMount { path, kind };
    all.into_iter().map(to_planned).collect()
}
