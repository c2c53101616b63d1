//! What the owner is shown of an action beside its target. No rule or policy sees it.

use serde::Serialize;

/// One thing that an action does, as far as the agent has told. No file is read to find it out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[cfg_attr(not(feature = "agents"), allow(dead_code))]
pub(crate) enum Effect {
    /// A part of the file, or all of it, gives way to another text.
    Replace {
        old: String,
        new: String,
        everywhere: bool,
    },
    /// The file gets this content, whatever it has held.
    Write {
        content: String,
    },
    Remove {
        recursive: bool,
    },
    Mkdir,
    Copy {
        source: String,
    },
    /// Arguments whose meaning we do not know, as JSON.
    Input {
        json: String,
    },
    /// There is more to it, which was not sent, is too long to keep, or is not text.
    Untold,
}

#[cfg(feature = "agents")]
impl Effect {
    /// How much text it holds.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Replace { old, new, .. } => old.len() + new.len(),
            Self::Write { content: text }
            | Self::Copy { source: text }
            | Self::Input { json: text } => text.len(),
            Self::Remove { .. } | Self::Mkdir | Self::Untold => 0,
        }
    }
}
