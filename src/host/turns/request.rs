//! What is asked of a conversation, and by whom.

use crate::error::{Code, Error, Result};
use crate::journal::AskedBy;
use serde::Serialize;
use serde_json::{Map, Value};
use std::path::PathBuf;
use std::time::Duration;

const MAX_GOAL_CHARS: usize = 4000;
const MAX_IMAGES: usize = 16;
/// More than `-p` can bring: Linux gives an argument 128 KiB, or 2 MiB with pages of 64 KiB.
const MAX_TEXT_MIB: usize = 4;

/// It comes with every request that changes the queue.
#[derive(Clone, Debug)]
pub(crate) struct Asker {
    pub(crate) by: AskedBy,
    /// A request that comes again with this key is not done again.
    pub(crate) key: Option<String>,
    /// The lease that it claims to hold.
    pub(crate) lease: Option<u64>,
}

impl From<AskedBy> for Asker {
    fn from(by: AskedBy) -> Self {
        Self {
            by,
            key: None,
            lease: None,
        }
    }
}

/// What one turn is to do. A repeated key must come with the same in every field.
#[derive(Clone, Default, Serialize)]
pub(crate) struct TurnRequest {
    /// The prompt, as the journal has it.
    pub(crate) text: String,
    /// It counts from the turn's beginning.
    pub(crate) time_limit: Option<Duration>,
    /// Which of the agent's conversations it is for, if the agent has several.
    pub(crate) conversation: Option<String>,
    /// Input in the agent's own protocol, which it gets in place of `text`.
    pub(crate) blocks: Option<Vec<Value>>,
    /// More params for the request that starts the turn. The driver's own prevail.
    pub(crate) params: Map<String, Value>,

    /// Makes `text` a goal, on which Codex may spend this much.
    pub(crate) goal_tokens: Option<u64>,
    /// It is for this turn alone.
    pub(crate) effort: Option<String>,
    /// Paths in the sandbox, which are read when the turn begins.
    pub(crate) images: Vec<PathBuf>,
    pub(crate) output_schema: Option<Value>,
}

impl TurnRequest {
    pub(super) fn check_codex_options(&self, is_codex: bool) -> Result<()> {
        let options = [
            ("goalTokens", self.goal_tokens.is_some()),
            ("effort", self.effort.is_some()),
            ("images", !self.images.is_empty()),
            ("outputSchema", self.output_schema.is_some()),
        ];
        if !is_codex && let Some((name, _)) = options.iter().find(|(_, is_set)| *is_set) {
            return Err(only_for_codex(name));
        }

        match self.mistake().or_else(|| self.mistake_in_goal()) {
            Some(cause) => Err(Error::refusal(Code::Invalid, cause)),
            None => Ok(()),
        }
    }

    fn mistake(&self) -> Option<String> {
        if self.images.len() > MAX_IMAGES {
            return Some(format!("a prompt may have {MAX_IMAGES} images"));
        }
        if self.images.iter().any(|path| path.to_str().is_none()) {
            return Some("an image's path must be UTF-8".into());
        }
        if self.effort.as_deref() == Some("") {
            return Some("the effort must be a word, such as low or high".into());
        }

        let schema = self.output_schema.as_ref()?;
        (!schema.is_object()).then(|| "the output schema must be an object".into())
    }

    fn mistake_in_goal(&self) -> Option<String> {
        let tokens = self.goal_tokens?;
        if tokens == 0 || i64::try_from(tokens).is_err() {
            return Some(format!("a goal's tokens must be 1 to {}", i64::MAX));
        }
        if self.text.trim().is_empty() || self.text.chars().count() > MAX_GOAL_CHARS {
            return Some(format!("a goal must have 1 to {MAX_GOAL_CHARS} characters"));
        }

        // Codex starts a goal's turns by itself, so nothing can go with them.
        let has_more = !self.images.is_empty() || self.output_schema.is_some();
        has_more.then(|| "a goal can have neither images nor an output schema".into())
    }
}

/// For a prompt's text and a steer's, which wait in memory.
pub(super) fn check_size(text: &str) -> Result<()> {
    let bytes = text.len();
    if bytes > MAX_TEXT_MIB << 20 {
        let cause = format!("the text has {bytes} bytes, and may have {MAX_TEXT_MIB} MiB");
        return Err(Error::refusal(Code::Invalid, cause));
    }
    Ok(())
}

pub(super) fn only_for_codex(feature: &str) -> Error {
    Error::refusal(Code::Unsupported, format!("only Codex has {feature}"))
}

/// The answer to a request that may have a key.
pub(crate) struct Accepted<T> {
    pub(crate) turn: T,
    /// Whether an earlier request with this key has done the work.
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
