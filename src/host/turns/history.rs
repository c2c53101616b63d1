//! The turns that an agent has stored, those of earlier runs too.

use super::line::AgentLine;
use crate::error::Result;
use serde::Serialize;

/// Asks the agent for up to so many turns of the conversation with this id, from a cursor on.
pub(crate) type ReadHistory = fn(&AgentLine, &str, Option<&str>, usize) -> Result<History>;

/// A page of [`Conversation::history`](crate::Conversation::history).
#[derive(Clone, Debug, Default, Serialize)]
pub struct History {
    pub(crate) turns: Vec<PastTurn>,
    pub(crate) cursor: Option<String>,
}

/// A turn as Codex has stored it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct PastTurn {
    pub(crate) prompt: String,
    pub(crate) text: String,
}

impl History {
    /// Oldest first.
    pub fn turns(&self) -> &[PastTurn] {
        &self.turns
    }

    /// Where the next page begins. The last page has none.
    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref()
    }
}

impl PastTurn {
    /// It is empty for a turn that Codex took by itself, towards a goal.
    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    /// Codex's last message in the turn.
    pub fn text(&self) -> &str {
        &self.text
    }
}
