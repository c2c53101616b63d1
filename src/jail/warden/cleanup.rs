//! All that a sandbox puts on the host's disk.
//!
//! The warden makes it and removes it, because the warden outlives a host that is killed.

use super::placeholders::Placeholders;
use super::{cgroup, scratch};
use crate::error::{Context, Result};
use crate::plan::{Plan, PlannedCgroup};
use crate::sys::{self, fd};
use std::path::{Path, PathBuf};

/// Dropping it removes nothing, so a fork can let go of its copy.
#[derive(Default)]
pub(super) struct HostCleanup {
    scratch: Option<PathBuf>,
    cgroup: Option<PathBuf>,
    pub(super) placeholders: Placeholders,
}

impl HostCleanup {
    /// Makes all that the plan names. After a failure it knows what was made.
    pub(super) fn create_planned(&mut self, plan: &mut Plan) -> Result<()> {
        if let Some(folder) = &plan.scratch {
            scratch::create(folder).context(format_args!("cannot make {}", folder.display()))?;
            // Not before: a folder that was there already is someone else's.
            self.scratch = Some(folder.clone());
        }

        if let Some(planned) = &plan.cgroup {
            self.create_cgroup(planned).context(planned.refusal())?;
        }

        if let Some(view) = &mut plan.view
            && !view.rows.placeholders.is_empty()
        {
            // One that is missing leaves its row unknown. The host then asks again, and hears why.
            let root = fd::locate(Path::new("/"))?;
            let _ = self
                .placeholders
                .add_all(&root, &mut view.rows.placeholders);
        }
        Ok(())
    }

    fn create_cgroup(&mut self, planned: &PlannedCgroup) -> Result<()> {
        cgroup::create(planned)?;
        let path = self.cgroup.insert(planned.path());
        cgroup::set_limits(path, planned.totals)
    }

    /// Call it only once the sandbox's processes are dead.
    pub(super) fn remove_all(self) {
        if let Some(folder) = &self.scratch {
            scratch::remove(folder);
        }
        if let Some(path) = &self.cgroup {
            // Nobody may be left to hear of a failure.
            let _ = sys::cgroup::remove(path);
        }
        self.placeholders.remove_unused();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{GuardRequest, Placeholder, View};
    use std::fs;

    fn plan_in(folder: &Path, placeholders: &[&str]) -> Plan {
        let placeholders = placeholders.iter().map(|name| Placeholder {
            path: folder.join(name),
            text: None,
        });
        Plan {
            scratch: Some(folder.join("scratch")),
            view: Some(View {
                sealed: None,
                cgroups: Vec::new(),
                mounts: Vec::new(),
                guards: Vec::new(),
                rows: GuardRequest {
                    placeholders: placeholders.collect(),
                    ..GuardRequest::default()
                },
                private_network: false,
                loopback: Default::default(),
                private_bytes: 0,
                pids: None,
            }),
            ..Plan::default()
        }
    }

    #[test]
    fn what_was_made_before_a_failure_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let mut plan = plan_in(folder.path(), &["hooks", "missing/hooks"]);
        let mut cleanup = HostCleanup::default();

        cleanup.create_planned(&mut plan).unwrap();
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);

        cleanup.remove_all();
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }

    #[test]
    fn a_scratch_folder_that_exists_is_neither_used_nor_removed() {
        let folder = tempfile::tempdir().unwrap();
        let mut plan = plan_in(folder.path(), &[]);
        HostCleanup::default().create_planned(&mut plan).unwrap();

        let mut second = HostCleanup::default();
        let error = second.create_planned(&mut plan).unwrap_err().to_string();
        assert!(error.contains("scratch: File exists"), "{error}");

        second.remove_all();
        assert!(folder.path().join("scratch").is_dir());
    }
}
