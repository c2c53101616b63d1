//! All that a sandbox puts on the host's disk.
//!
//! The warden makes it and removes it, because the warden outlives a host that is killed.

use super::placeholders::Placeholders;
use super::scratch;
use crate::error::{Context, Result};
use crate::plan::Plan;
use std::path::PathBuf;

/// Dropping it removes nothing, so a fork can let go of its copy.
#[derive(Default)]
pub(super) struct HostCleanup {
    scratch: Option<PathBuf>,
    placeholders: Placeholders,
}

impl HostCleanup {
    /// Makes the scratch folder and the placeholders. After a failure it knows what was made.
    pub(super) fn create_planned(&mut self, plan: &Plan) -> Result<()> {
        if let Some(folder) = &plan.scratch {
            scratch::create(folder).context(format_args!("cannot make {}", folder.display()))?;
            // Not before: a folder that was there already is someone else's.
            self.scratch = Some(folder.clone());
        }

        let Some(view) = &plan.view else {
            return Ok(());
        };
        for placeholder in &view.placeholders {
            let path = placeholder.path.display();
            self.placeholders
                .add(placeholder)
                .context(format_args!("cannot protect {path}"))?;
        }
        Ok(())
    }

    /// Call it only once the sandbox's processes are dead.
    pub(super) fn remove_all(self) {
        if let Some(folder) = &self.scratch {
            scratch::remove(folder);
        }
        self.placeholders.remove_unused();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Placeholder, View};
    use std::fs;
    use std::path::Path;

    fn plan_in(folder: &Path, placeholders: &[&str]) -> Plan {
        let placeholders = placeholders.iter().map(|name| Placeholder {
            path: folder.join(name),
            text: None,
        });
        Plan {
            scratch: Some(folder.join("scratch")),
            view: Some(View {
                mounts: Vec::new(),
                guards: Vec::new(),
                placeholders: placeholders.collect(),
                private_network: false,
                private_bytes: 0,
                pids: None,
            }),
            ..Plan::default()
        }
    }

    #[test]
    fn what_was_made_before_a_failure_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let plan = plan_in(folder.path(), &["hooks", "missing/hooks"]);
        let mut cleanup = HostCleanup::default();

        let error = cleanup.create_planned(&plan).unwrap_err().to_string();
        assert!(error.starts_with("cannot protect "), "{error}");
        assert!(error.contains("missing/hooks: No such file"), "{error}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);

        cleanup.remove_all();
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }

    #[test]
    fn a_scratch_folder_that_exists_is_neither_used_nor_removed() {
        let folder = tempfile::tempdir().unwrap();
        let plan = plan_in(folder.path(), &[]);
        HostCleanup::default().create_planned(&plan).unwrap();

        let mut second = HostCleanup::default();
        let error = second.create_planned(&plan).unwrap_err().to_string();
        assert!(error.contains("scratch: File exists"), "{error}");

        second.remove_all();
        assert!(folder.path().join("scratch").is_dir());
    }
}
