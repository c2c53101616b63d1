//! What toolchains need beside being shown. It is gathered before commands' home is chosen.

use super::excerpt::Excerpt;
use crate::plan::{Plan, PlannedLink};
use crate::view::mounts::MountTable;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(in crate::view) struct Needs {
    /// To be hidden if they are in view. They need not exist.
    pub(in crate::view) secrets: Vec<PathBuf>,
    pub(in crate::view) excerpts: Vec<Excerpt>,
    pub(super) links: Vec<HomeLink>,
    pub(super) variables: Vec<Variable>,
}

pub(super) struct HomeLink {
    pub(super) in_home: PathBuf,
    pub(super) target: PathBuf,
    pub(super) is_cache: bool,
}

pub(super) struct Variable {
    pub(super) name: &'static str,
    pub(super) value: PathBuf,
    /// Where the toolchain looks without it.
    pub(super) default_in_home: Option<&'static str>,
}

impl Needs {
    /// The variables for commands whose home this is.
    pub(in crate::view) fn variables(&self, home: &Path) -> Vec<(OsString, OsString)> {
        let mut env = Vec::new();
        for variable in &self.variables {
            let default = variable.default_in_home.map(|way| home.join(way));
            if default.as_ref() != Some(&variable.value) {
                env.push((variable.name.into(), variable.value.clone().into()));
            }
        }
        env
    }

    /// Plans what toolchains look for in commands' home.
    pub(in crate::view) fn plan_home(&self, home: &Path, mounts: &MountTable, plan: &mut Plan) {
        for link in &self.links {
            let path = home.join(&link.in_home);

            // An agent's own home has caches of its own, which last.
            let is_unwanted = link.is_cache && plan.agents_home.is_some();
            if !is_unwanted && path != link.target && is_ours_to_make(&path, home, mounts) {
                let target = link.target.clone();
                plan.links.push(PlannedLink { path, target });
            }
        }
    }
}

/// Some of the owner's real folders and links may appear within commands' home. Nothing is made in
/// or through those.
fn is_ours_to_make(path: &Path, home: &Path, mounts: &MountTable) -> bool {
    let mut way = path.ancestors().take_while(|step| *step != home);
    !way.any(|step| mounts.shown().contains_key(step) || mounts.links().contains_key(step))
}
