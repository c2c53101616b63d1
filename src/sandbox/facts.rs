//! What is true of a running local sandbox. Decisions read this; the journal only prints it.

use crate::view::{Isolation, Network};
use serde_json::{Value, json};
use std::borrow::Cow;
use std::path::{Path, PathBuf};

pub(crate) struct SandboxFacts {
    pub(crate) workspace: PathBuf,
    /// The tier in force, which is never `Auto`.
    pub(crate) isolation: Isolation,
    /// The Landlock ABI in use, or 0 for none.
    pub(crate) landlock_abi: u32,
    pub(crate) network: Network,
    pub(crate) read_only: bool,
    /// The host's files and folders that commands can read and not change.
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) writable: Vec<PathBuf>,
    /// What is hidden within those.
    pub(crate) hidden: Vec<PathBuf>,
    /// What lies within those and is replaced by an empty folder of the sandbox's own.
    pub(crate) replaced: Vec<PathBuf>,
    /// Without the values, which may be keys.
    pub(crate) variable_names: Vec<String>,
    pub(crate) memory_mib: Option<u64>,
    pub(crate) processes: Option<u64>,
    pub(crate) file_mib: Option<u64>,
    pub(crate) tmp_mib: Option<u64>,
    pub(crate) warm_helper: bool,
}

impl SandboxFacts {
    /// Whether commands see the host's own file at this path. The nearest folder above it decides.
    pub(super) fn shows(&self, path: &Path) -> bool {
        for above in path.ancestors().map(Path::to_owned) {
            if self.replaced.contains(&above) {
                return false;
            }
            if self.readable.contains(&above) || self.writable.contains(&above) {
                return true;
            }
        }
        false
    }

    /// As the journal's `start` record has it.
    pub(super) fn describe(&self, python: &str) -> Value {
        json!({
            "workspace": self.workspace.to_string_lossy(),
            "python": python,
            "isolation": self.isolation,
            "landlockAbi": self.landlock_abi,
            "readOnly": self.read_only,
            "read": as_text(&self.readable),
            "write": as_text(&self.writable),
            "hide": as_text(&self.hidden),
            "network": self.network,
            "env": self.variable_names,
            "memoryMiB": self.memory_mib,
            "processes": self.processes,
            "fileMiB": self.file_mib,
            "tmpMiB": self.tmp_mib,
            "warmHelper": self.warm_helper,
        })
    }
}

/// serde refuses a path that is not UTF-8.
fn as_text(paths: &[PathBuf]) -> Vec<Cow<'_, str>> {
    paths.iter().map(|path| path.to_string_lossy()).collect()
}
