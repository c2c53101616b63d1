//! Mounting a stage over the workspace.

use crate::error::{Context, Result};
use crate::plan::PlannedStage;
use crate::sys::fd::{self, path_through_proc};
use crate::sys::mount::FileSystem;
use std::fs::File;
use std::io;

/// Each is spelt out, since a kernel's defaults could change what is stored in `upper`. It is never
/// `volatile`: a stage that was not unmounted cleanly could then not be mounted again.
const OPTIONS: &str = "userxattr,xino=off,index=off,metacopy=off";

/// The stage's folders, held while the host's files are still in view.
pub(super) struct Layers {
    upper: File,
    work: File,
}

impl Layers {
    /// Call it in the sandbox's mount namespace. The kernel takes no layer from another.
    pub(super) fn open(stage: &PlannedStage) -> Result<Self> {
        let open = |name| {
            let path = stage.folder.join(name);
            fd::locate(&path).context(format_args!("cannot open {}", path.display()))
        };

        Ok(Self {
            upper: open(PlannedStage::UPPER)?,
            work: open(PlannedStage::WORK)?,
        })
    }

    /// Covers the read-only mount of the workspace with one whose writes go to the stage.
    pub(super) fn mount_over(&self, workspace: &File) -> io::Result<()> {
        // By descriptors, so that no comma, colon or backslash of a path ends up among the options.
        let workspace = path_through_proc(workspace);
        let options = format!(
            "{OPTIONS},lowerdir={},upperdir={},workdir={}",
            workspace.display(),
            path_through_proc(&self.upper).display(),
            path_through_proc(&self.work).display()
        );
        FileSystem::Overlay.mount(&workspace, &options)
    }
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
