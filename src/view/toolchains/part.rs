//! The checks that each part of a toolchain passes before it is shown.

use crate::plan::Mount;
use crate::view::disk;
use crate::view::machine::Machine;
use crate::view::mounts::MountTable;
use std::path::Path;

const SHARED_FOLDERS: [&str; 2] = ["/tmp", "/var/tmp"];

/// Returns whether commands can now reach it.
pub(super) fn show(part: &Path, mount: Mount, machine: &Machine, mounts: &mut MountTable) -> bool {
    let Some(real_part) = disk::real_path(part) else {
        return false;
    };
    if is_too_wide(&real_part, machine) {
        return false;
    }

    // What commands have anyway needs only the owner's links on the way to it.
    let is_theirs = mounts.is_writable(&real_part) || real_part.starts_with(mounts.workspace());
    let opens_nothing = is_theirs && !mounts.may_have_planted_link(part);
    if mounts.may_be_planted(part) && !opens_nothing {
        return false;
    }

    mounts.show_if_present(part, mount);
    mounts.is_shown(&real_part)
}

/// Whether showing the folder would show the whole of the home, or of a shared folder.
pub(super) fn is_too_wide(folder: &Path, machine: &Machine) -> bool {
    let holds = |inner: &Path| inner.starts_with(folder);
    holds(&machine.home) || SHARED_FOLDERS.map(Path::new).into_iter().any(holds)
}
