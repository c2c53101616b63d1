//! The guards that the host asks for, and what it is told of each.

use super::path_bytes;
use crate::sys::fd::{FileId, Identity, Status};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// The sticky bit marks a placeholder as ours, even to a sandbox that starts after a power cut.
const STICKY: u32 = 0o1000;
/// With this too, it is a shared folder of the owner's, as `/tmp` is.
const OTHERS_WRITE: u32 = 0o002;
const GROUP_WRITE: u32 = 0o020;

/// A protection for a path that is in view, and that has no link on its way.
///
/// Guards sort in the order in which they are applied: by kind, and then outermost first. Pins come
/// first because the kernel goes through all the mounts in a folder's own mount to make each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Guard {
    /// It cannot be renamed or removed.
    Pin(#[serde(with = "path_bytes")] PathBuf),
    /// Nor changed.
    Freeze(#[serde(with = "path_bytes")] PathBuf),
    /// Nor read.
    Mask(#[serde(with = "path_bytes")] PathBuf),
}

impl Guard {
    pub(crate) fn path(&self) -> &Path {
        let (Self::Pin(path) | Self::Freeze(path) | Self::Mask(path)) = self;
        path
    }
}

/// Something that must exist while the sandbox runs, because only what exists can be guarded.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Placeholder {
    #[serde(with = "path_bytes")]
    pub(crate) path: PathBuf,
    /// A file's text, or `None` for a folder.
    pub(crate) text: Option<String>,
}

impl Placeholder {
    pub(crate) const FOLDER_MODE: u32 = STICKY | 0o755;
    pub(crate) const FILE_MODE: u32 = STICKY | 0o644;

    /// Whether some sandbox made the file as a placeholder.
    pub(crate) fn is_marked(status: &Status) -> bool {
        status.mode & (STICKY | OTHERS_WRITE) == STICKY
    }

    /// The mode for a placeholder that the owner has filled.
    pub(crate) fn mode_without_mark(status: &Status) -> u32 {
        // Where a group can write, the bit keeps its members from removing each other's files.
        if status.mode & GROUP_WRITE != 0 {
            return status.mode;
        }
        status.mode & !STICKY
    }
}

/// The rows of the guard table that are not known to be true. The answer has a [`Finding`] for each
/// of `guards`, in their order.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct GuardRequest {
    /// Sorted.
    pub(crate) guards: Vec<Guard>,
    /// To be made first, where nothing is. Outermost first.
    pub(crate) placeholders: Vec<Placeholder>,
    /// The files that the table's other pins hold. A pin on any other may be released.
    pub(crate) kept_pins: Vec<FileId>,
    /// To be shown again, beneath the guards.
    pub(crate) lost_stand_ins: Vec<StandIn>,
}

/// One of the plan's stand-ins, with its place in that list.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StandIn {
    pub(crate) index: usize,
    #[serde(with = "path_bytes")]
    pub(crate) path: PathBuf,
}

/// What a second walk found at a guard's path, after the mounts were made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Finding {
    /// The guard holds for as long as the path leads to this.
    Guarded(Identity),
    /// The kernel has looked, and nothing is there.
    Absent,
    /// It may be open to commands, for this reason.
    Unknown(String),
}
