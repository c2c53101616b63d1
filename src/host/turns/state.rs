//! What a conversation's threads share, and how it is shown.

use super::done::{DoneTurns, Ticket};
use super::history::ReadHistory;
use super::keys::Keys;
use super::lease::{Leases, LiveLease};
use super::request::TurnRequest;
use crate::error::{Code, Error, Result};
use crate::usage::Usage;
use serde::Serialize;
use std::collections::VecDeque;

#[derive(Default)]
pub(super) struct QueueState {
    /// The agent's name for the conversation.
    pub(super) id: Option<String>,
    /// The agent has opened the conversation.
    pub(super) is_open: bool,
    /// Someone has asked for the close.
    pub(super) is_closing: bool,
    /// Why no further turn will run, once none will.
    pub(super) ended: Option<String>,
    /// The editor alone may prompt.
    pub(super) is_editors: bool,
    pub(super) last_number: u64,
    pub(super) waiting: VecDeque<Waiting>,
    pub(super) running: Option<Running>,
    pub(super) done: DoneTurns,
    pub(super) keys: Keys,
    pub(super) read_history: Option<ReadHistory>,
    pub(super) leases: Leases,
    /// The tokens of the latest turn for which the agent has reported any.
    pub(super) tokens: Usage,
}

pub(super) struct Waiting {
    pub(super) ticket: Ticket,
    pub(super) request: TurnRequest,
}

pub(super) struct Running {
    pub(super) ticket: Ticket,
    /// What the journal has been told of the answer.
    pub(super) text: String,
    pub(super) is_stopping: bool,
    /// Those that the agent has not been given yet.
    pub(super) steers: Vec<String>,
    /// Those that its model has not been given yet, whether or not the agent has them.
    pub(super) unread_steers: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "lowercase")]
enum Phase {
    #[default]
    Starting,
    Idle,
    Busy,
    Stopping,
}

/// The `conversation` of a status.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct ConversationStatus {
    id: Option<String>,
    state: Phase,
    closing: bool,
    turn: Option<u64>,
    queue: Vec<u64>,
    pub(crate) cursor: u64,
    usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    lease: Option<LiveLease>,
}

impl QueueState {
    pub(super) fn running_number(&self) -> Option<u64> {
        Some(self.running.as_ref()?.ticket.number)
    }

    pub(super) fn check_number(&self, number: u64) -> Result<()> {
        if (1..=self.last_number).contains(&number) {
            return Ok(());
        }
        Err(Error::refusal(
            Code::Invalid,
            format!("there is no turn {number}"),
        ))
    }

    pub(super) fn ticket(&self, number: u64) -> Result<Ticket> {
        self.check_number(number)?;

        let waiting = self.waiting.iter().map(|turn| &turn.ticket);
        let mut open = waiting.chain(self.running.iter().map(|turn| &turn.ticket));
        let found = open.find(|ticket| ticket.number == number).cloned();
        found.or_else(|| self.done.ticket(number)).ok_or_else(|| {
            let cause = format!("turn {number} ended so long ago that only the journal has it");
            Error::refusal(Code::Stale, cause)
        })
    }

    pub(super) fn status(&self) -> ConversationStatus {
        let state = match &self.running {
            _ if self.ended.is_some() => Phase::Stopping,
            Some(turn) if turn.is_stopping => Phase::Stopping,
            Some(_) => Phase::Busy,
            None if !self.is_open => Phase::Starting,
            None if self.waiting.is_empty() => Phase::Idle,
            // The next turn is about to begin.
            None => Phase::Busy,
        };

        ConversationStatus {
            id: self.id.clone(),
            state,
            closing: self.is_closing || self.ended.is_some(),
            turn: self.running_number(),
            queue: self.waiting.iter().map(|turn| turn.ticket.number).collect(),
            cursor: 0,
            usage: self.tokens,
            lease: self.leases.live(),
        }
    }
}
