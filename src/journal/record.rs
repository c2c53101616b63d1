//! A record as it is read back, or heard while the run goes on.

use crate::action::{Action, ActionKind, Decision, Via};
use crate::outcome::{CallOutcome, Outcome};
use crate::usage::Usage;
use serde::Deserialize;
use serde_json::Value;

/// One record of a journal. `docs/journal.md` lists the types and their fields.
#[derive(Clone)]
pub struct Record {
    json: Value,
    line: Vec<u8>,
}

/// What a [`Record`] tells of. Its text is as in the journal: the secrets are blanked, and much of
/// the rest is the agent's own.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(
    clippy::large_enum_variant,
    reason = "its fields are public, so none can be boxed"
)]
pub enum Event {
    /// A call was decided, and has had no effect yet.
    #[non_exhaustive]
    Call {
        /// The call's number in its run.
        id: u64,
        /// What was asked for. It has its input only if contents are journalled.
        action: Action,
        /// What the rules, the budget and the policies said.
        decision: Decision,
    },
    /// A wait for approval has ended.
    #[non_exhaustive]
    Approval {
        /// The call's number in its run.
        id: u64,
        /// Whether the call may run.
        allowed: bool,
        /// The name that the approver gave, if any.
        who: Option<String>,
    },
    /// A call has ended.
    #[non_exhaustive]
    End {
        /// The call's number in its run.
        id: u64,
        /// How it ended.
        outcome: CallOutcome,
        /// That of its command, if it had one that exited.
        exit_code: Option<i32>,
        /// What the call has used.
        usage: Usage,
    },
    /// The owner has added a note.
    #[non_exhaustive]
    Note {
        /// The owner's words.
        text: String,
    },
    /// The run was aborted.
    #[non_exhaustive]
    Abort {
        /// Why.
        message: String,
    },
    /// The run has ended. This is its last record.
    #[non_exhaustive]
    Stop {
        /// How it ended.
        outcome: Outcome,
        /// What the whole run has used.
        usage: Usage,
    },
    /// Any other record, such as `start`. [`Record::json`] has its fields.
    Other,
}

impl Record {
    pub(super) fn new(json: Value, line: Vec<u8>) -> Self {
        Self { json, line }
    }

    /// Its number. The numbers count from 1 without a gap, across all the runs in a file.
    pub fn seq(&self) -> u64 {
        self.json["seq"].as_u64().unwrap_or_default()
    }

    /// What it tells of. An outcome or a kind of action that this release does not know is
    /// `Unknown`.
    pub fn event(&self) -> Event {
        self.known_event().unwrap_or(Event::Other)
    }

    /// All of its fields.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// Its bytes in the journal, with the newline at their end.
    pub fn line(&self) -> &[u8] {
        &self.line
    }

    /// `None` for another type, and for a record that lacks what its type must have.
    fn known_event(&self) -> Option<Event> {
        let event = match self.field("type")? {
            "call" => Event::Call {
                id: self.field("call")?,
                action: self.action()?,
                decision: Decision {
                    verdict: self.field("decision")?,
                    reason: self.field("reason"),
                },
            },
            "approval" => Event::Approval {
                id: self.field("call")?,
                allowed: self.json["decision"] == "allow",
                who: self.field("who"),
            },
            "end" => Event::End {
                id: self.field("call")?,
                outcome: self.field("outcome").unwrap_or(CallOutcome::Unknown),
                exit_code: self.field("exitCode"),
                usage: self.field("usage").unwrap_or_default(),
            },
            "note" => Event::Note {
                text: self.field("text")?,
            },
            "abort" => Event::Abort {
                message: self.field("message")?,
            },
            "stop" => Event::Stop {
                outcome: self.field("outcome").unwrap_or(Outcome::Unknown),
                usage: self.field("usage").unwrap_or_default(),
            },
            _ => return None,
        };
        Some(event)
    }

    fn action(&self) -> Option<Action> {
        let kind = self.field("op").unwrap_or(ActionKind::Unknown);
        let via = self.field("via").unwrap_or(Via::Owner);
        let target: &str = self.field("target")?;

        Some(Action {
            input: self.field("input"),
            caller: self.field("caller"),
            ..Action::by_route(kind, via, target)
        })
    }

    /// `None` if it is missing, or is not a `T`.
    fn field<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Option<T> {
        T::deserialize(self.json.get(key)?).ok()
    }
}

impl std::fmt::Debug for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Record({})", self.json)
    }
}
