//! How a call or a run can end, for its caller and for the journal.

use crate::error::{Error, ErrorKind};
use crate::usage::Usage;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::time::Duration;

/// Why a call has no result.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CallError {
    /// With the reason that the model is given.
    Denied(String),
    /// With the time that it had.
    TimedOut(Duration),
    /// The caller hung up.
    Cancelled,
    /// The owner's live copy of its output could not be written, for this cause.
    Unshown(String),
    /// The run is over, with its message.
    Aborted(String),
    /// The sandbox failed, or the embedder's code panicked.
    Broken(String),
}

impl std::fmt::Display for CallError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Denied(reason) => write!(f, "denied: {reason}"),
            Self::TimedOut(limit) => write!(f, "timed out after {} s", limit.as_secs_f64()),
            Self::Cancelled => f.write_str("the caller hung up"),
            Self::Unshown(cause) => write!(f, "cannot pass the command's output on: {cause}"),
            Self::Aborted(message) | Self::Broken(message) => f.write_str(message),
        }
    }
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        let kind = match error {
            CallError::Denied(_) => ErrorKind::Denied,
            CallError::TimedOut(_) => ErrorKind::TimedOut,
            CallError::Cancelled | CallError::Aborted(_) => ErrorKind::Aborted,
            CallError::Unshown(_) => ErrorKind::Io,
            CallError::Broken(_) => ErrorKind::Sandbox,
        };
        Self::new(kind, error.to_string())
    }
}

/// How a call ended. Each variant is a word of the journal's `end` record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CallOutcome {
    /// It ran, and succeeded.
    Ok,
    /// It ran, and failed.
    Failed,
    /// A rule, a policy, a budget or the owner refused it.
    Denied,
    /// Its deadline passed.
    Timeout,
    /// Its caller hung up.
    Cancelled,
    /// The run was aborted.
    Aborted,
    /// The sandbox failed.
    Broken,
    /// Nothing ran, and the agent will send the call again.
    Retry,
    /// It may have run. This is what a call gets if nobody says otherwise.
    #[default]
    Unknown,
}

/// What the journal says of a call's end.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct CallEnd {
    pub(crate) outcome: CallOutcome,
    pub(crate) exit_code: Option<i32>,
    pub(crate) cause: Option<String>,
    pub(crate) bytes_out: u64,
    /// Only when the journal wants it.
    pub(crate) output: Option<Value>,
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
        let outcome = match code {
            0 => CallOutcome::Ok,
            _ => CallOutcome::Failed,
        };
        Self {
            outcome,
            exit_code: Some(code),
            ..Self::default()
        }
    }
}

impl From<&CallError> for CallEnd {
    fn from(error: &CallError) -> Self {
        match error {
            CallError::Denied(reason) => Self::new(CallOutcome::Denied, Some(reason)),
            CallError::TimedOut(_) => Self::new(CallOutcome::Timeout, None),
            CallError::Cancelled => Self::new(CallOutcome::Cancelled, None),
            CallError::Unshown(cause) => Self::new(CallOutcome::Cancelled, Some(cause)),
            CallError::Aborted(_) => Self::new(CallOutcome::Aborted, None),
            CallError::Broken(cause) => Self::new(CallOutcome::Broken, Some(cause)),
        }
    }
}

/// How a run, or an agent's part in it, ended. Each variant is a word of the journal's `stop`
/// record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// The agent or the command ended, and succeeded.
    Completed,
    /// The agent or the command ended, and failed.
    Failed,
    /// An abort, a drain or a budget ended it.
    Cancelled,
    /// A signal or [`Host::interrupt`](crate::Host::interrupt) ended it.
    Interrupted,
    /// The agent ended in a way that the host does not know.
    Unknown,
    /// The host was shut down, and nobody said how the agent had fared.
    Stopped,
}

/// The owner's last word on a run.
#[derive(Clone, Copy)]
pub(crate) struct Finish {
    pub(crate) outcome: Outcome,
    /// `None` leaves that of the last agent.
    pub(crate) exit_code: Option<i32>,
}

/// Why an agent's run failed.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "agents"), allow(dead_code))]
pub(crate) enum FailureKind {
    /// The agent met a limit of its own, such as on tokens or turns.
    Limit,
    /// The model's provider failed.
    Provider,
    /// The provider refused for a quota or a rate.
    ProviderLimit,
    /// The agent broke its protocol.
    Protocol,
    /// The agent, or a connection to it, is gone.
    Transport,
    /// The agent was silent for too long.
    Stall,
    /// The run could not be set up as it must be.
    Setup,
    /// The turn ran for longer than its prompt allowed.
    Deadline,
}

impl FailureKind {
    /// Its word in the journal and in a report.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Limit => "limit",
            Self::Provider => "provider",
            Self::ProviderLimit => "provider limit",
            Self::Protocol => "protocol",
            Self::Transport => "transport",
            Self::Stall => "stall",
            Self::Setup => "setup",
            Self::Deadline => "deadline",
        }
    }
}

impl Serialize for FailureKind {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.name())
    }
}

/// What a front end knows of an agent that it has run.
pub(crate) struct AgentEnd {
    pub(crate) end: RunEnd,
    /// `None` if it went straight to the owner.
    pub(crate) answer: Option<String>,
    pub(crate) tokens: Usage,
}

/// What the journal says of an agent's end, or of the run's.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RunEnd {
    pub(crate) outcome: Outcome,
    /// That of the agent or the command, if we started one.
    pub(crate) exit_code: Option<i32>,
    pub(crate) kind: Option<FailureKind>,
    pub(crate) cause: Option<String>,
    /// The agent's name for the conversation.
    pub(crate) conversation: Option<String>,
    /// The length of the agent's answer.
    pub(crate) bytes_out: Option<usize>,
    /// The answer itself, only when contents are journalled.
    pub(crate) output: Option<String>,
    /// The whole run's. The close fills it in.
    #[serde(skip_serializing_if = "Usage::is_unknown")]
    pub(crate) usage: Usage,
}

impl RunEnd {
    pub(crate) fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            exit_code: None,
            kind: None,
            cause: None,
            conversation: None,
            bytes_out: None,
            output: None,
            usage: Usage::default(),
        }
    }

    pub(crate) fn cancelled(cause: &str) -> Self {
        Self {
            cause: Some(cause.into()),
            ..Self::new(Outcome::Cancelled)
        }
    }

    /// The kind and the cause explain an outcome, so they go when it is replaced by another.
    pub(crate) fn set_outcome(&mut self, outcome: Outcome) {
        if outcome != self.outcome {
            self.outcome = outcome;
            self.kind = None;
            self.cause = None;
        }
    }
}
