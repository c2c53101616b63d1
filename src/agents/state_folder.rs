//! The private folders in which an agent's state lasts between runs.

use crate::error::{Error, Result};
use crate::state_home;
use std::env;
use std::path::{Path, PathBuf};

const FNV_OFFSET_BASIS: u64 = 0xCBF2_9CE4_8422_2325;
const FNV_PRIME: u64 = 0x100_0000_01B3;

/// Where they are, unless the owner names a place.
pub(super) fn default_parent() -> Result<PathBuf> {
    match state_home::chosen(env::var_os(state_home::VARIABLE).as_deref()) {
        Some(folder) => Ok(folder),
        None => Ok(state_home::usual(&users_home()?)),
    }
}

pub(super) fn users_home() -> Result<PathBuf> {
    env::home_dir().ok_or_else(|| Error::invalid("HOME is not set"))
}

/// There is one folder for each `label` and `subject`.
pub(super) fn name(label: &str, subject: &Path) -> String {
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
        let name = name("codex", Path::new("foobar"));

        assert_eq!(name, "codex-85944171f73967e8");
    }
}
