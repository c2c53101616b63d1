//! The command's default file.

use crate::error::Result;
use crate::sandbox::{Machine, default_config, refuse_config_of_checkout, repository_top};
use std::path::{Path, PathBuf};

/// Where it lies, if it exists.
pub(crate) fn default_file_path() -> PathBuf {
    default_config(&Machine::current())
}

/// For a default file that has been read. The current folder counts too, since such a file could
/// name a workspace elsewhere.
pub(crate) fn refuse_default_file_of_checkout(workspace: &Path) -> Result<()> {
    for folder in [workspace, Path::new(".")] {
        if let Ok(folder) = folder.canonicalize()
            && let Some(top) = repository_top(&folder)
        {
            refuse_config_of_checkout(top, &Machine::current())?;
        }
    }
    Ok(())
}
