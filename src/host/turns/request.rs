//! What is asked of a conversation, and by whom.

use crate::journal::AskedBy;
use serde::Serialize;
use serde_json::{Map, Value};
use std::time::Duration;

/// It comes with every request that changes the queue.
#[derive(Clone, Debug)]
pub(crate) struct Asker {
    pub(crate) by: AskedBy,
    /// A request that comes again with this key is not done again.
    pub(crate) key: Option<String>,
}

impl From<AskedBy> for Asker {
    fn from(by: AskedBy) -> Self {
        Self { by, key: None }
    }
}

/// What one turn is to do. A repeated key must come with the same in every field.
#[derive(Clone, Default, Serialize)]
pub(crate) struct TurnRequest {
    /// The prompt, as the journal has it.
    pub(crate) text: String,
    /// It counts from the turn's beginning.
    pub(crate) time_limit: Option<Duration>,
    /// Input in the agent's own protocol, which it gets in place of `text`.
    pub(crate) blocks: Option<Vec<Value>>,
    /// More params for the request that starts the turn. The driver's own prevail.
    pub(crate) params: Map<String, Value>,
}

/// The answer to a request that may have a key.
pub(crate) struct Accepted<T> {
    pub(crate) turn: T,
    /// Whether an earlier request with this key has done the work.
    #[allow(dead_code, reason = "for the control socket")]
    pub(crate) repeated: bool,
}

impl<T> Accepted<T> {
    pub(super) fn first(turn: T) -> Self {
        Self {
            turn,
            repeated: false,
        }
    }

    pub(super) fn again(turn: T) -> Self {
        Self {
            turn,
            repeated: true,
        }
    }
}
