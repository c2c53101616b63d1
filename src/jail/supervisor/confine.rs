//! Carries a [`Plan`] out on this process, in order, and names the step that fails.
//!
//! It is done once, and every job inherits the result. So a call pays nothing for it, and one call
//! can signal what an earlier one left running.

use super::files::create_planned_files;
use super::kept_home::Store;
use super::{network, root, stand_ins};
use crate::error::{Context, Result};
use crate::jail::guard::Mounter;
use crate::plan::{Grant, Plan, View, attachment};
use crate::sys::fd::{self, Stdio};
use crate::sys::landlock::Ruleset;
use crate::sys::{mount, rights};
use std::fs::File;
use std::os::fd::AsFd;
use std::path::Path;

/// Confines this process for good. Returns the descriptors with which the host keeps the guards
/// true: the new mount namespace, its root, and the findings. Without a view there are none.
pub(super) fn apply(plan: &Plan) -> Result<Vec<File>> {
    if let Some(view) = &plan.view {
        root::enter(view, plan)?;
        network::prepare(view);
        stand_ins::show(&plan.stand_ins)?;
    } else if let Some(kept) = &plan.kept_home {
        // Commands use it where it lies, so it only has to be there.
        Store::open(kept)?;
    }

    create_planned_files(plan).context("cannot make the private folders")?;
    let for_the_host = match &plan.view {
        Some(view) => seal_view(view)?,
        None => Vec::new(),
    };

    // Commands run as the same user, and must not read the cookie or take our descriptors.
    rights::forbid_tracing()?;
    if plan.confined {
        give_up_rights(plan)?;
    }
    Ok(for_the_host)
}

fn seal_view(view: &View) -> Result<Vec<File>> {
    let namespace = File::open("/proc/self/ns/mnt")?;
    let root = fd::locate(Path::new("/"))?;
    mount::set_read_only(Path::new("/")).context("cannot make the root read-only")?;
    if let Some(folder) = &view.sealed {
        let step = format!("cannot make {} read-only", folder.display());
        mount::set_read_only(folder).context(step)?;
    }

    let mut mounter = Mounter::new(&root)?;
    mounter.apply_for_good(&view.guards)?;
    let findings = attachment::write(&mounter.apply_and_confirm(&view.rows))?;

    // Jobs inherit these. Through the host's /dev/null, root's could change that device's mode.
    let null = File::options().read(true).write(true).open("/dev/null")?;
    for stream in [Stdio::In, Stdio::Out, Stdio::Err] {
        fd::replace_stdio(stream, null.as_fd())?;
    }
    Ok(vec![namespace, root, findings])
}

fn give_up_rights(plan: &Plan) -> Result<()> {
    // Made while we still have the right to reach every path.
    let ruleset = landlock_ruleset(plan)?;

    // This also sets no_new_privs, without which the kernel refuses Landlock and the filter.
    rights::drop_all().context("cannot drop capabilities")?;
    if let Some(ruleset) = ruleset {
        ruleset.enforce().context("cannot apply Landlock")?;
    }
    Ok(())
}

fn landlock_ruleset(plan: &Plan) -> Result<Option<Ruleset>> {
    if plan.landlock_abi == 0 {
        return Ok(None);
    }

    let ruleset = Ruleset::new(plan.landlock_abi).context("cannot use Landlock")?;
    for Grant { path, access } in &plan.grants {
        // What cannot be found is not granted, which is the safe side.
        let Ok(located) = fd::locate(path) else {
            continue;
        };
        ruleset
            .allow(&located, *access)
            .context(format_args!("cannot allow {}", path.display()))?;
    }
    Ok(Some(ruleset))
}
