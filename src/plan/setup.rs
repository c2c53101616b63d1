//! What the warden and the supervisor are to set up, as plain data. `sandbox` decides it.

use crate::sys::landlock::Access;
use crate::sys::rights::Resource;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// The default plan contains processes and isolates nothing.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// Drop all rights and install the seccomp filter.
    pub(crate) confined: bool,
    /// New namespaces, with this view of the files.
    pub(crate) view: Option<View>,
    /// The Landlock ABI to use, or 0 for none.
    pub(crate) landlock: u32,
    pub(crate) grants: Vec<(PathBuf, Access)>,
    pub(crate) limits: Vec<(Resource, u64)>,
    /// A folder that the warden makes first and removes last.
    pub(crate) scratch: Option<PathBuf>,
    /// Private folders, links (with their targets) and files (with their text) to make.
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
    pub(crate) files: Vec<(PathBuf, String)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct View {
    /// Outermost first.
    pub(crate) mounts: Vec<(PathBuf, Mount)>,
    pub(crate) guards: Vec<Guard>,
    pub(crate) placeholders: Vec<Placeholder>,
    pub(crate) private_network: bool,
    pub(crate) private_bytes: u64,
    /// A bound on the pid namespace, for root, whom `RLIMIT_NPROC` does not bind.
    pub(crate) pids: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mount {
    /// An empty folder in the sandbox's temporary space.
    Private,
    Read,
    /// Reads come from the host, and writes stay in temporary space; read-only without overlayfs.
    Cache,
    Write,
}

/// A protection for a path that is in view. It can be added while the sandbox runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Guard {
    /// It cannot be renamed or removed.
    Pin(PathBuf),
    /// Nor changed.
    Freeze(PathBuf),
    /// Nor read.
    Mask(PathBuf),
}

/// Something that must exist while the sandbox runs, because only what exists can be guarded.
#[derive(Serialize, Deserialize)]
pub(crate) struct Placeholder {
    pub(crate) path: PathBuf,
    /// A file's text, or `None` for a folder.
    pub(crate) text: Option<String>,
}
