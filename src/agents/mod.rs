//! Codex and ACP agents on the same host: one supervisor for a prompt, and a driver for each protocol.

#[cfg(feature = "acp")]
pub(crate) mod acp;
#[cfg(feature = "codex")]
pub(crate) mod codex;
#[cfg(feature = "codex")]
pub(crate) mod codex_home;
#[cfg(feature = "codex")]
mod executor;
mod gateway;
#[cfg(feature = "acp")]
mod mcp_server;
mod prompt;
pub(crate) mod shim;

pub(crate) use prompt::{Prompt, TurnEnd};

use crate::error::{Context, Error, Result};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// A private folder of ours that lasts between runs, one for each `name` and `subject`.
pub(crate) fn state_folder(name: &str, subject: &Path) -> Result<PathBuf> {
    let base = std::env::var_os("XDG_STATE_HOME")
        .map(PathBuf::from)
        .filter(|base| base.is_absolute());
    let base = base
        .or_else(|| Some(std::env::home_dir()?.join(".local/state")))
        .ok_or_else(|| Error::invalid("HOME is not set"))?;
    // FNV-1a, because the name must be the same in every release.
    let hash = subject
        .as_os_str()
        .as_encoded_bytes()
        .iter()
        .fold(0xCBF2_9CE4_8422_2325_u64, |hash, &byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3)
        });
    make_private(
        base.join("agent-socket")
            .join(format!("{name}-{hash:016x}")),
    )
}

pub(crate) fn make_private(folder: PathBuf) -> Result<PathBuf> {
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .context(format_args!("cannot make {}", folder.display()))?;
    Ok(folder)
}
