//! The request for a conversation's history, which the agent answers and the queue only checks.

use super::history::{History, ReadHistory};
use super::queue::TurnQueue;
use super::request::only_for_codex;
use crate::error::{Code, Error, Result};
use std::time::Duration;

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 100;
const WAIT_FOR_OPENING: Duration = Duration::from_secs(30);

impl TurnQueue {
    /// For the thread that owns the agent, during the opening.
    pub(crate) fn offer_history(&self, read: ReadHistory) {
        self.state().read_history = Some(read);
    }

    pub(crate) fn history(&self, cursor: Option<&str>, limit: Option<usize>) -> Result<History> {
        if !self.is_codex {
            return Err(only_for_codex("history"));
        }
        let limit = limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            let cause = format!("the limit must be 1 to {MAX_LIMIT}");
            return Err(Error::refusal(Code::Invalid, cause));
        }

        self.wait_until_open(WAIT_FOR_OPENING)?;
        let read = self.state().read_history;
        let (read, id) = read
            .zip(self.id())
            .ok_or_else(|| only_for_codex("history"))?;
        read(&self.line, &id, cursor, limit)
    }
}
