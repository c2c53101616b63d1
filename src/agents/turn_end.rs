//! How a turn can end, and the journal's words for that.

use crate::error::Error;
use crate::outcome::{FailureKind, Outcome, RunEnd};

/// How a turn ended. Every text in it is the cause, for people.
///
/// A step returns it as its `Err` if the agent cannot go on, so that `?` ends the conversation.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TurnEnd {
    Completed,
    Failed(FailureKind, String),
    /// By an abort, a drain or a budget.
    Cancelled(String),
    /// By a signal or an interrupt.
    Interrupted,
    /// The agent ended it, and we cannot tell whether the work is done.
    Unknown(String),
}

impl TurnEnd {
    pub(super) fn failed(kind: FailureKind, cause: impl Into<String>) -> Self {
        Self::Failed(kind, cause.into())
    }

    /// Adds to a stall which request is left open.
    pub(super) fn awaiting(self, method: &str) -> Self {
        match self {
            Self::Failed(FailureKind::Stall, cause) => Self::failed(
                FailureKind::Stall,
                format!("{cause}, and has not answered {method}"),
            ),
            other => other,
        }
    }

    /// Why a conversation that has ended like this runs no more turns.
    pub(super) fn reason(&self) -> &str {
        match self {
            Self::Completed => "it was closed",
            Self::Interrupted => "the agent was interrupted",
            Self::Failed(_, cause) | Self::Cancelled(cause) | Self::Unknown(cause) => cause,
        }
    }

    pub(crate) fn to_record(&self) -> RunEnd {
        match self {
            Self::Completed => RunEnd::new(Outcome::Completed),
            Self::Failed(kind, cause) => RunEnd {
                kind: Some(*kind),
                cause: Some(cause.clone()),
                ..RunEnd::new(Outcome::Failed)
            },
            Self::Cancelled(cause) => RunEnd::cancelled(cause),
            Self::Interrupted => RunEnd::new(Outcome::Interrupted),
            Self::Unknown(cause) => RunEnd {
                cause: Some(cause.clone()),
                ..RunEnd::new(Outcome::Unknown)
            },
        }
    }
}

impl From<Error> for TurnEnd {
    fn from(error: Error) -> Self {
        Self::failed(FailureKind::Setup, error.to_string())
    }
}
