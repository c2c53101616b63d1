//! Folders that only their owner can enter.

use crate::error::{Context, Result};
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

const OWNER_ONLY: u32 = 0o700;

/// Makes a folder, and any that are missing above it. One that exists keeps its mode.
pub(crate) fn make(folder: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(OWNER_ONLY)
        .create(folder)
        .context(format_args!("cannot make {}", folder.display()))
}
