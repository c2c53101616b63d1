//! Every record that is written. A reader must not rely on this list: later releases may add to it.

use crate::action::{ActionKind, Verdict, Via};
use crate::call::Caller;
use crate::outcome::{CallOutcome, FailureKind, Outcome, RunEnd};
use crate::usage::Usage;
use serde::Serialize;
use serde_json::Value;

/// The format's version, which every record has as `v`.
pub(super) const VERSION: u64 = 1;
/// More than the largest record: a whole request, or a whole output escaped sixfold.
pub(super) const MAX_LINE: usize = 128 << 20;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
#[cfg_attr(not(feature = "agents"), allow(dead_code))]
pub(crate) enum NewRecord<'a> {
    Start {
        version: &'a str,
        pid: u32,
        policy: Value,
        warnings: &'a [String],
    },
    /// The agent has introduced itself.
    Agent {
        name: &'a str,
        version: Option<&'a str>,
    },
    /// A call has been decided, and has had no effect yet.
    Call {
        call: u64,
        turn: Option<u64>,
        op: ActionKind,
        via: Via,
        target: &'a str,
        /// Where a command runs, unless that is the workspace.
        folder: Option<&'a str>,
        caller: Option<&'a Caller>,
        decision: Verdict,
        reason: Option<&'a str>,
        input: Option<&'a str>,
    },
    Approval {
        call: u64,
        decision: Verdict,
        by: AnsweredBy,
        /// The call at which the owner allowed this action for the rest of the run.
        always: Option<u64>,
        who: Option<&'a str>,
    },
    End(EndRecord<'a>),
    /// What an agent reports having done without asking.
    Observed {
        op: ActionKind,
        target: &'a str,
        outcome: CallOutcome,
        /// How many actions the record stands for, if its target names none.
        count: Option<u64>,
    },
    /// A connection or a look-up was refused.
    Network {
        target: &'a str,
        reason: &'a str,
        /// How many refusals the record stands for, if more than one.
        count: Option<u64>,
    },
    /// Something that the owner should mend has shown during the run.
    Warning {
        text: &'a str,
    },
    /// The owner's own words.
    Note {
        text: &'a str,
        who: Option<&'a str>,
    },
    /// An agent has ended, and the run goes on.
    #[serde(rename_all = "camelCase")]
    Result {
        outcome: Outcome,
        kind: Option<FailureKind>,
        cause: Option<&'a str>,
        conversation: Option<&'a str>,
        exit_code: Option<i32>,
    },
    /// The agent has opened a conversation.
    Conversation {
        conversation: &'a str,
        from: Option<&'a str>,
        pin: Option<&'a str>,
    },
    #[serde(rename_all = "camelCase")]
    Prompt {
        turn: u64,
        key: Option<&'a str>,
        by: AskedBy,
        conversation: Option<&'a str>,
        bytes_in: usize,
        input: &'a str,
    },
    Begin {
        turn: u64,
    },
    Steer {
        turn: u64,
        key: Option<&'a str>,
        input: &'a str,
    },
    /// New text of a turn's answer.
    #[serde(rename_all = "camelCase")]
    Text {
        turn: u64,
        bytes_out: usize,
        output: &'a str,
    },
    Done(DoneRecord<'a>),
    /// The lease has a new holder, or none.
    Lease {
        lease: Option<u64>,
    },
    Close {
        by: AskedBy,
    },
    Drain,
    Abort {
        message: &'a str,
        by: AbortedBy,
        /// Whether the message is cut as a cause is, so that it fits the room that is set aside.
        #[serde(skip)]
        is_cut: bool,
    },
    Stop(&'a RunEnd),
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct EndRecord<'a> {
    pub(crate) call: u64,
    pub(crate) outcome: CallOutcome,
    pub(crate) exit_code: Option<i32>,
    pub(crate) cause: Option<&'a str>,
    pub(crate) queued_ms: u64,
    pub(crate) ran_ms: u64,
    pub(crate) bytes_in: usize,
    pub(crate) bytes_out: u64,
    #[serde(skip_serializing_if = "Usage::is_unknown")]
    pub(crate) usage: Usage,
    pub(crate) output: Option<&'a Value>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DoneRecord<'a> {
    pub(crate) turn: u64,
    pub(crate) outcome: Outcome,
    pub(crate) kind: Option<FailureKind>,
    pub(crate) cause: Option<&'a str>,
    pub(crate) unread_steers: Option<std::num::NonZero<usize>>,
    pub(crate) bytes_out: usize,
    pub(crate) output: Option<&'a str>,
}

/// Who or what made a request of a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[allow(dead_code, reason = "each client has its word, whichever are built")]
pub(crate) enum AskedBy {
    Command,
    Ctl,
    Embedder,
    Editor,
    Tui,
    Idle,
}

/// Who or what answered a call that was asked about.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum AnsweredBy {
    Ctl,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    Terminal,
    Embedder,
    #[cfg(feature = "agents")]
    Editor,
    #[cfg(feature = "agents")]
    Tui,
    /// The owner, when asked about the same action before.
    Earlier,
    Timeout,
    Drain,
    Nobody,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum AbortedBy {
    Owner,
    Tool,
    Budget,
    Drain,
    Journal,
}

impl NewRecord<'_> {
    /// Its field that the ring always has, and the file only if it keeps contents.
    pub(super) fn spoken_field(&self) -> Option<&'static str> {
        match self {
            Self::Prompt { .. } | Self::Steer { .. } => Some("input"),
            Self::Text { .. } | Self::Done(_) => Some("output"),
            _ => None,
        }
    }

    /// Its field that is cut to keep the record small.
    pub(super) fn cut_field(&self) -> &'static str {
        match self {
            Self::Abort { is_cut: true, .. } => "message",
            _ => "cause",
        }
    }

    /// Whether it only says how something ended, or was answered.
    pub(super) fn is_an_ending(&self) -> bool {
        matches!(self, Self::Abort { .. }) || self.records_to_leave_room_for(0) == 0
    }

    /// For how many small records the disk must still have room after this one.
    ///
    /// What begins something is refused unless it can be ended too. So a disk that fills up still
    /// takes the end of every call in flight, the abort and the stop.
    pub(super) fn records_to_leave_room_for(&self, open_calls: usize) -> usize {
        // The abort, the agent's result and the stop.
        const RUNS_END: usize = 3;
        const DRAIN: usize = 1;
        // An end counts twice, since its cause may grow sixfold when it is escaped.
        const APPROVAL_AND_END: usize = 3;

        match self {
            // These can be large or many, so they may not use up the room of the ends.
            Self::Call { .. }
            | Self::Observed { .. }
            | Self::Network { .. }
            | Self::Warning { .. }
            | Self::Abort { is_cut: false, .. }
            | Self::Note { .. }
            | Self::Conversation { .. }
            | Self::Prompt { .. }
            | Self::Begin { .. }
            | Self::Steer { .. }
            | Self::Text { .. }
            | Self::Lease { .. }
            | Self::Close { .. }
            | Self::Done(DoneRecord {
                output: Some(_), ..
            })
            | Self::End(EndRecord {
                output: Some(_), ..
            }) => open_calls * APPROVAL_AND_END + DRAIN + RUNS_END,
            Self::Start { .. } | Self::Agent { .. } => RUNS_END,
            Self::Approval { .. }
            | Self::End(_)
            | Self::Done(_)
            | Self::Result { .. }
            | Self::Drain
            | Self::Abort { is_cut: true, .. }
            | Self::Stop(_) => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_ends_something_may_use_the_room_that_is_set_aside() {
        let end = EndRecord {
            call: 1,
            outcome: CallOutcome::Ok,
            exit_code: None,
            cause: None,
            queued_ms: 0,
            ran_ms: 0,
            bytes_in: 0,
            bytes_out: 0,
            usage: Usage::default(),
            output: None,
        };
        let with_output = EndRecord {
            output: Some(&Value::Null),
            ..end
        };
        let note = NewRecord::Note {
            text: "",
            who: None,
        };
        let refusal = NewRecord::Network {
            target: "example.org:443",
            reason: "",
            count: None,
        };

        assert_eq!(NewRecord::End(with_output).records_to_leave_room_for(5), 19);
        assert_eq!(note.records_to_leave_room_for(5), 19);
        assert_eq!(refusal.records_to_leave_room_for(5), 19);
        assert_eq!(NewRecord::End(end).records_to_leave_room_for(5), 0);
    }
}
