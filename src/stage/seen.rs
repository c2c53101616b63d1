//! `seen.json`: how the workspace looked at each path when the stage first changed it.

use super::change::Change;
use super::tree::Entry;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;
use std::path::Path;

const FOLDER: &str = "folder:";

/// Tells one state of a path from another. It is `null` if nothing is there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Stamp(Option<String>);

impl Stamp {
    /// A folder's times change with what is in it, so only its mode counts.
    pub(super) fn of(entry: Option<&Entry>) -> Self {
        Self(entry.map(|entry| {
            if entry.shape.is_folder() {
                format!("{FOLDER}{:o}", entry.shape.mode)
            } else {
                format!("{}:{}", entry.inode, entry.changed.0)
            }
        }))
    }

    pub(super) fn is_of_folder(&self) -> bool {
        self.0.as_ref().is_some_and(|text| text.starts_with(FOLDER))
    }

    /// Stands for a state that was gone before we could look. No entry has this stamp.
    pub(super) fn raced() -> Self {
        Self(Some("raced".into()))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sighting {
    /// Any other stamp in the workspace is a conflict.
    pub(super) workspace: Stamp,
    /// Set when both sides were equal. While the stage keeps this stamp, the path is no change.
    #[serde(default, deserialize_with = "present")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stage: Option<Stamp>,
}

impl Sighting {
    /// Of a path at which both sides are equal.
    pub(super) fn equal(sides: &Change) -> Self {
        Self {
            workspace: Stamp::of(sides.before.as_ref()),
            stage: Some(Stamp::of(sides.after.as_ref())),
        }
    }

    /// Of a path at which the stage's change is still to be applied.
    pub(super) fn pending(workspace: Stamp) -> Self {
        Self {
            workspace,
            stage: None,
        }
    }
}

/// Keeps a stamp of `null` apart from a missing one.
fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Stamp>, D::Error> {
    Stamp::deserialize(field).map(Some)
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Seen(BTreeMap<String, Sighting>);

impl Seen {
    pub(super) fn get(&self, path: &Path) -> Option<&Sighting> {
        self.0.get(path.to_str()?)
    }

    /// A path that is not UTF-8 is never applied, and needs no entry.
    pub(super) fn set(&mut self, path: &Path, sighting: Sighting) {
        if let Some(path) = path.to_str() {
            self.0.insert(path.into(), sighting);
        }
    }
}
