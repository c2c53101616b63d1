//! How a turn can end, and the journal's words for that.

use crate::error::Error;
use crate::outcome::{FailureKind, Outcome, RunEnd};

/// How a turn ended. Every text in it is the cause, for people.
///
/// A step of a turn returns it as its `Err`, so that `?` ends the turn, even one that went well.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TurnEnd {
    Completed,
    Failed(FailureKind, String),
    /// By an abort, a drain or a budget.
    Cancelled(String),
    /// By a signal.
    Interrupted,
    /// The agent ended it, and we cannot tell whether the work is done.
    Unknown(String),
}

impl TurnEnd {
    pub(super) fn failed(kind: FailureKind, cause: impl Into<String>) -> Self {
        Self::Failed(kind, cause.into())
    }

    pub(crate) fn to_record(&self) -> RunEnd {
        match self {
            Self::Completed => RunEnd::new(Outcome::Completed),
            Self::Failed(kind, cause) => RunEnd {
                kind: Some(*kind),
                cause: Some(cause.clone()),
                ..RunEnd::new(Outcome::Failed)
            },
            Self::Cancelled(cause) => RunEnd {
                cause: Some(cause.clone()),
                ..RunEnd::new(Outcome::Cancelled)
            },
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
