//! The queue as the thread that owns the agent uses it.

use super::done::TurnResult;
use super::queue::TurnQueue;
use super::request::TurnRequest;
use super::state::{Running, Waiting};
use crate::journal::{AskedBy, NewRecord};
use crate::outcome::{Outcome, RunEnd};
use crate::usage::Usage;
use crossbeam_channel::Receiver;
use std::mem;

pub(crate) enum Next {
    /// This turn has begun.
    Turn(u64, Box<TurnRequest>),
    /// Nothing waits yet.
    Nothing,
    /// Nothing waits, and nothing will.
    Closed,
}

/// What has been asked of the running turn.
#[derive(Default)]
pub(crate) struct Wishes {
    pub(crate) stop: bool,
    pub(crate) steers: Vec<String>,
}

impl TurnQueue {
    /// It has a message whenever something may have changed.
    pub(crate) fn changes(&self) -> Receiver<()> {
        self.woken.clone()
    }

    /// Notes the agent's name for the conversation.
    pub(crate) fn set_id(&self, id: &str, from: Option<&str>, pin: Option<&str>) {
        self.run.record(&NewRecord::Conversation {
            conversation: id,
            from,
            pin,
        });
        self.state().id = Some(id.into());
    }

    pub(crate) fn set_open(&self) {
        self.state().is_open = true;
        self.announce_change();
    }

    /// Whether it is closed, and every turn is done.
    pub(crate) fn is_finished(&self) -> bool {
        let state = self.state();
        state.is_closing && state.waiting.is_empty() && state.running.is_none()
    }

    pub(crate) fn begin_next(&self) -> Next {
        let _changing = self.begin_change();

        let mut state = self.state();
        let Some(Waiting { ticket, request }) = state.waiting.pop_front() else {
            return if state.is_closing {
                Next::Closed
            } else {
                Next::Nothing
            };
        };
        let turn = ticket.number;
        state.running = Some(Running {
            ticket,
            text: String::new(),
            is_stopping: false,
            steers: Vec::new(),
            unread_steers: Vec::new(),
        });
        drop(state);

        self.run.record(&NewRecord::Begin { turn });
        Next::Turn(turn, Box::new(request))
    }

    pub(crate) fn take_wishes(&self) -> Wishes {
        match &mut self.state().running {
            Some(turn) => Wishes {
                stop: turn.is_stopping,
                steers: mem::take(&mut turn.steers),
            },
            None => Wishes::default(),
        }
    }

    /// The agent has put this text before its model.
    pub(crate) fn note_steer_read(&self, text: &str) {
        if let Some(turn) = &mut self.state().running
            && let Some(place) = turn.unread_steers.iter().position(|steer| steer == text)
        {
            turn.unread_steers.remove(place);
        }
    }

    pub(crate) fn set_stopping(&self) {
        if let Some(turn) = &mut self.state().running {
            turn.is_stopping = true;
        }
    }

    /// How much of a text that will go on can be recorded without cutting a secret in two.
    pub(crate) fn safe_length(&self, text: &str) -> usize {
        self.run.journal.safe_length(text)
    }

    /// Records new text of the running turn.
    pub(crate) fn add_text(&self, turn: u64, text: &str) {
        if let Some(running) = &mut self.state().running {
            running.text.push_str(text);
        }
        self.run.record(&NewRecord::Text {
            turn,
            bytes_out: text.len(),
            output: text,
        });
    }

    /// Shows in the status what the running turn has used so far.
    pub(crate) fn report_tokens(&self, tokens: Usage) {
        if !tokens.is_unknown() {
            self.state().tokens = tokens;
        }
    }

    pub(crate) fn finish_turn(&self, mut result: TurnResult, tokens: Usage) {
        let changing = self.begin_change();

        self.report_tokens(tokens);
        let state = self.state();
        let Some(turn) = &state.running else {
            return;
        };
        let ticket = turn.ticket.clone();
        result.unread_steers = turn.unread_steers.len();
        drop(state);

        self.settle(&changing, &ticket, result);
    }

    /// Closes, unless a prompt has come at the last moment.
    pub(crate) fn close_as_idle(&self) {
        let changing = self.begin_change();
        if self.state().waiting.is_empty() {
            self.begin_to_close(&changing, AskedBy::Idle);
        }
    }

    /// Refuses new prompts, for the first reason that is given.
    pub(crate) fn refuse_more(&self, why: &str) {
        let _changing = self.begin_change();
        self.state().ended.get_or_insert_with(|| why.into());
        self.announce_change();
    }

    /// Ends every turn that is not done, so that no wait stays open.
    pub(crate) fn end(&self, why: &str) {
        self.refuse_more(why);
        self.line.disconnect();

        // Only a thread that has broken down leaves a turn running.
        let lost = RunEnd {
            cause: Some(why.into()),
            ..RunEnd::new(Outcome::Unknown)
        };
        self.finish_turn(TurnResult::without_text(lost), Usage::default());

        let changing = self.begin_change();
        let state = self.state();
        let end = RunEnd::cancelled(state.ended.as_deref().unwrap_or(why));
        let queued: Vec<_> = state
            .waiting
            .iter()
            .map(|turn| turn.ticket.clone())
            .collect();
        drop(state);

        for ticket in queued {
            self.settle(&changing, &ticket, TurnResult::without_text(end.clone()));
        }
    }
}
