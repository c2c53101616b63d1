//! The private folders in which an agent's state lasts between runs.

use crate::error::{Context, Error, Result};
use std::env;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

const OWNER_ONLY: u32 = 0o700;
const FNV_OFFSET_BASIS: u64 = 0xCBF2_9CE4_8422_2325;
const FNV_PRIME: u64 = 0x100_0000_01B3;

/// Finds or makes a folder of ours. There is one for each `label` and `subject`.
pub(crate) fn prepare(label: &str, subject: &Path) -> Result<PathBuf> {
    let folder = state_home()?
        .join("agent-socket")
        .join(folder_name(label, subject));

    make_private(&folder)?;
    Ok(folder)
}

/// Makes a folder, and any that are missing above it, for the owner alone.
pub(crate) fn make_private(folder: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(OWNER_ONLY)
        .create(folder)
        .context(format_args!("cannot make {}", folder.display()))
}

pub(super) fn users_home() -> Result<PathBuf> {
    env::home_dir().ok_or_else(|| Error::invalid("HOME is not set"))
}

fn state_home() -> Result<PathBuf> {
    match env::var_os("XDG_STATE_HOME").map(PathBuf::from) {
        Some(folder) if folder.is_absolute() => Ok(folder),
        _ => Ok(users_home()?.join(".local/state")),
    }
}

fn folder_name(label: &str, subject: &Path) -> String {
    // FNV-1a, because the name must be the same in every release.
    let mut hash = FNV_OFFSET_BASIS;
    for &byte in subject.as_os_str().as_encoded_bytes() {
        hash = (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME);
    }

    format!("{label}-{hash:016x}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_named_by_the_fnv_1a_hash_of_its_subject() {
        let name = folder_name("codex", Path::new("foobar"));

        assert_eq!(name, "codex-85944171f73967e8");
    }
}
