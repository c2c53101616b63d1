//! How a call can end, for its caller and for the journal.

use serde::Serialize;
use serde_json::Value;
use std::time::Duration;

/// Why a call has no result.
#[derive(Clone, Debug)]
pub(crate) enum Halt {
    Denied(String),
    TimedOut(Duration),
    /// The caller hung up.
    Cancelled,
    Aborted(String),
    Broken(String),
}

impl std::fmt::Display for Halt {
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
pub(crate) enum Outcome {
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
pub(crate) struct Ending {
    pub(crate) outcome: Outcome,
    pub(crate) exit_code: Option<i32>,
    pub(crate) cause: Option<String>,
    pub(crate) bytes_out: u64,
    /// Only when contents are journalled.
    pub(crate) output: Value,
}

impl Ending {
    pub(crate) fn new(outcome: Outcome, cause: Option<&str>) -> Self {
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
                    Outcome::Ok
                } else {
                    Outcome::Failed
                },
                None,
            )
        }
    }
}

impl From<&Halt> for Ending {
    fn from(halt: &Halt) -> Self {
        match halt {
            Halt::Denied(reason) => Self::new(Outcome::Denied, Some(reason)),
            Halt::TimedOut(_) => Self::new(Outcome::Timeout, None),
            Halt::Cancelled => Self::new(Outcome::Cancelled, None),
            Halt::Aborted(_) => Self::new(Outcome::Aborted, None),
            Halt::Broken(cause) => Self::new(Outcome::Broken, Some(cause)),
        }
    }
}
