//! How a call can end, for its caller and for the journal.

use serde::Serialize;
use serde_json::Value;
use std::time::Duration;

/// Why a call has no result.
#[derive(Clone, Debug)]
pub(crate) enum CallError {
    Denied(String),
    TimedOut(Duration),
    /// The caller hung up.
    Cancelled,
    Aborted(String),
    Broken(String),
}

impl std::fmt::Display for CallError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Denied(reason) => write!(f, "denied: {reason}"),
            Self::TimedOut(limit) => write!(f, "timed out after {} s", limit.as_secs_f64()),
            Self::Cancelled => f.write_str("the caller hung up"),
            Self::Aborted(message) | Self::Broken(message) => f.write_str(message),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CallOutcome {
    Ok,
    Failed,
    Denied,
    Timeout,
    Cancelled,
    Aborted,
    Broken,
    /// Nothing ran, and the agent will send the call again.
    Retry,
    #[default]
    Unknown,
}

/// What the journal says of a call's end.
#[derive(Default)]
pub(crate) struct CallEnd {
    pub(crate) outcome: CallOutcome,
    pub(crate) exit_code: Option<i32>,
    pub(crate) cause: Option<String>,
    pub(crate) bytes_out: u64,
    /// Only when contents are journalled.
    pub(crate) output: Value,
}

impl CallEnd {
    pub(crate) fn new(outcome: CallOutcome, cause: Option<&str>) -> Self {
        Self {
            outcome,
            cause: cause.map(str::to_owned),
            ..Self::default()
        }
    }

    pub(crate) fn exited(code: i32) -> Self {
        Self {
            exit_code: Some(code),
            ..Self::new(
                if code == 0 {
                    CallOutcome::Ok
                } else {
                    CallOutcome::Failed
                },
                None,
            )
        }
    }
}

impl From<&CallError> for CallEnd {
    fn from(halt: &CallError) -> Self {
        match halt {
            CallError::Denied(reason) => Self::new(CallOutcome::Denied, Some(reason)),
            CallError::TimedOut(_) => Self::new(CallOutcome::Timeout, None),
            CallError::Cancelled => Self::new(CallOutcome::Cancelled, None),
            CallError::Aborted(_) => Self::new(CallOutcome::Aborted, None),
            CallError::Broken(cause) => Self::new(CallOutcome::Broken, Some(cause)),
        }
    }
}
