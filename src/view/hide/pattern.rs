//! One pattern of `hide`, taken apart.

use crate::wildcard;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

const WILDCARDS: [u8; 2] = [b'*', b'?'];

pub(super) struct Pattern {
    /// The folder in which the parts start. Its names are plain text.
    pub(super) base: PathBuf,
    /// The last one is never `AnyFolders`, and no two of those are neighbours.
    pub(super) parts: Vec<Part>,
    /// It begins with `!`, and takes matches back.
    pub(super) is_exception: bool,
    /// It ends with a slash.
    pub(super) wants_a_folder: bool,
}

/// What stands between two slashes.
#[derive(PartialEq)]
pub(super) enum Part {
    Name(OsString),
    /// A name with `*` or `?` in it.
    Wild(String),
    /// `**`: any number of folders, or none.
    AnyFolders,
}

impl Part {
    fn of(name: &OsStr) -> Self {
        if name == "**" {
            Self::AnyFolders
        } else if has_wildcard(name) {
            Self::Wild(name.to_string_lossy().into())
        } else {
            Self::Name(name.into())
        }
    }

    fn any_name() -> Self {
        Self::Wild("*".into())
    }

    pub(super) fn fits(&self, name: &OsStr) -> bool {
        match self {
            Self::Name(wanted) => wanted == name,
            Self::Wild(pattern) => wildcard::fits(pattern, &name.to_string_lossy()),
            Self::AnyFolders => true,
        }
    }
}

impl Pattern {
    /// `None` if the entry is a plain path.
    pub(super) fn parse(entry: &Path, workspace: &Path) -> Option<Self> {
        let exception = without_exception_mark(entry);
        let text = exception.unwrap_or(entry);

        // The workspace's own path is no pattern, whatever its folders are called.
        let inside = text.strip_prefix(workspace).unwrap_or(text);
        if exception.is_none() && !has_wildcard(inside.as_os_str()) {
            return None;
        }

        let mut names: Vec<&OsStr> = inside.iter().collect();
        let last = names.pop().unwrap_or_default();
        let plain_folders = names.iter().take_while(|name| !has_wildcard(name)).count();

        let mut base = workspace.to_owned();
        base.extend(names.drain(..plain_folders));

        let mut parts = Vec::new();
        if is_one_name(text) {
            parts.push(Part::AnyFolders);
        }
        parts.extend(names.into_iter().chain([last]).map(Part::of));
        parts.dedup_by(|one, other| *one == Part::AnyFolders && *other == Part::AnyFolders);

        // `keys/**` is all that lies in `keys`.
        if parts.last() == Some(&Part::AnyFolders) {
            parts.push(Part::any_name());
        }

        Some(Self {
            base,
            parts,
            is_exception: exception.is_some(),
            wants_a_folder: text.as_os_str().as_bytes().ends_with(b"/"),
        })
    }

    /// Whether its parts from this one on match every path.
    pub(super) fn matches_all_from(&self, part: usize) -> bool {
        !self.wants_a_folder && self.parts[part..] == [Part::AnyFolders, Part::any_name()]
    }
}

/// Whether an entry of `hide` is written as a pattern.
#[cfg(feature = "config")]
pub(crate) fn is_pattern(entry: &Path) -> bool {
    without_exception_mark(entry).is_some() || has_wildcard(entry.as_os_str())
}

/// What follows the `!` that the entry begins with.
pub(crate) fn without_exception_mark(entry: &Path) -> Option<&Path> {
    let rest = entry.as_os_str().as_bytes().strip_prefix(b"!")?;
    Some(Path::new(OsStr::from_bytes(rest)))
}

pub(super) fn has_wildcard(text: &OsStr) -> bool {
    text.as_bytes().iter().any(|byte| WILDCARDS.contains(byte))
}

/// As in git's ignore files, a slash at the end does not count.
fn is_one_name(text: &Path) -> bool {
    let mut components = text.components();
    matches!(components.next(), Some(Component::Normal(_))) && components.next().is_none()
}
