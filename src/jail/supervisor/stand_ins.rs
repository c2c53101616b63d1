//! Showing files of ours in place of the host's, such as `/etc/passwd`.
//!
//! Each is a mount on top of the original, so the original's folder may be read-only, and the host
//! sees no change. Guards come later and go on top, so what is hidden stays hidden.

use crate::error::{Context, Result};
use crate::jail::internal_dir::STAND_INS;
use crate::plan::PlannedFile;
use crate::sys::mount::Tree;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Whatever the umask is. ssh refuses a config that others can write.
const READABLE_BY_ALL: u32 = 0o644;

/// The caller is in the sandbox's new root, which is still writable.
pub(super) fn show(stand_ins: &[PlannedFile]) -> Result<()> {
    for (index, stand_in) in stand_ins.iter().enumerate() {
        let own_file = Path::new(STAND_INS).join(index.to_string());
        let path = stand_in.path.display();
        show_one(stand_in, &own_file).context(format_args!("cannot replace {path}"))?;
    }
    Ok(())
}

fn show_one(stand_in: &PlannedFile, own_file: &Path) -> io::Result<()> {
    // A link is covered itself, since its target may be missing here.
    let original = stand_in.path.symlink_metadata();
    if !original.is_ok_and(|original| !original.is_dir()) {
        return Ok(());
    }

    fs::create_dir_all(STAND_INS)?;
    fs::write(own_file, &stand_in.text)?;
    fs::set_permissions(own_file, Permissions::from_mode(READABLE_BY_ALL))?;
    Tree::copy_read_only(own_file)?.attach(&stand_in.path)
}
