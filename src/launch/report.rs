//! How an agent's run went, as the embedder reads it.

use crate::outcome::{FailureKind, Outcome, RunEnd};
use crate::usage::Usage;

/// How one [`Host::run`](crate::Host::run) or one turn went. The journal has it as a `result` or a
/// `done` record.
///
/// The answer, the cause and the conversation come from the agent, so treat them as untrusted text.
#[derive(Clone, Debug)]
pub struct Report {
    pub(super) end: RunEnd,
    pub(super) answer: String,
    pub(super) usage: Usage,
}

impl Report {
    /// How it ended. `Completed` means that the agent finished its turn, not that its work is
    /// right.
    pub fn outcome(&self) -> Outcome {
        self.end.outcome
    }

    /// What the agent has answered, however it ended. For Vibe that is its stdout, without the last
    /// line break.
    pub fn answer(&self) -> &str {
        &self.answer
    }

    /// The tokens that the agent has reported, and what the sandbox's processes that ended during
    /// the run have used. The peak is the largest since the sandbox's start.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// Vibe's exit code, which is 128 + N if signal N killed it. Other agents have none.
    pub fn exit_code(&self) -> Option<i32> {
        self.end.exit_code
    }

    /// The kind of a failure, if it is known: `setup`, `provider`, `provider limit`, `protocol`,
    /// `transport`, `stall`, `limit` or `deadline`. `docs/agents.md` explains them.
    pub fn kind(&self) -> Option<&str> {
        self.end.kind.map(FailureKind::name)
    }

    /// Why it failed or was cancelled, for people.
    pub fn cause(&self) -> Option<&str> {
        self.end.cause.as_deref()
    }

    /// The agent's name for the conversation, which [`Agent::resume`](crate::Agent::resume) takes.
    pub fn conversation(&self) -> Option<&str> {
        self.end.conversation.as_deref()
    }
}
