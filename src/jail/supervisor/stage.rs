//! Mounting a stage over the workspace.

use super::overlay::Writes;
use crate::error::{Context, Result};
use crate::plan::PlannedStage;
use crate::sys::fd;
use std::fs::File;
use std::io;

/// Each is spelt out, since a kernel's defaults could change what is stored in `upper`. It is never
/// `volatile`: a stage that was not unmounted cleanly could then not be mounted again.
const OPTIONS: &str = "userxattr,xino=off,index=off,metacopy=off";

/// Call it in the sandbox's mount namespace. The kernel takes no layer from another.
pub(super) fn open(stage: &PlannedStage) -> Result<Writes> {
    let open = |name| {
        let path = stage.folder.join(name);
        fd::locate(&path).context(format_args!("cannot open {}", path.display()))
    };

    Ok(Writes {
        upper: open(PlannedStage::UPPER)?,
        work: open(PlannedStage::WORK)?,
    })
}

/// Covers the read-only mount of the workspace with one whose writes go to the stage.
pub(super) fn mount_over(workspace: &File, stage: &Writes) -> io::Result<()> {
    stage.cover(workspace, None, OPTIONS)
}

/// If the kernel cannot use `work`, it makes the mount read-only and reports success.
pub(super) fn confirm(top: &File) -> io::Result<()> {
    if fd::is_read_only(top)? {
        return Err(io::Error::other(
            "the kernel cannot write to the stage's folder",
        ));
    }
    Ok(())
}
