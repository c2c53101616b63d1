//! The requests that change a conversation. Each is in the journal before it is answered.

use super::done::{Ticket, TurnResult};
use super::keys::Seen;
use super::queue::{Changing, TurnQueue, has_ended};
use super::request::{Accepted, Asker, TurnRequest, check_size};
use super::state::Waiting;
use crate::error::{Code, Error, Result};
use crate::journal::{AskedBy, NewRecord};
use crate::outcome::RunEnd;
use serde_json::{Value, json};
use std::time::Duration;

const MAX_WAITING: usize = 64;

impl TurnQueue {
    /// Every request begins here, so this is where an asker's right to make one is decided.
    fn admit(
        &self,
        asker: &Asker,
        request: impl FnOnce() -> Value,
    ) -> Result<(Changing<'_>, Seen)> {
        let changing = self.begin_change();
        self.state().leases.admit(asker.lease)?;
        let seen = self.state().keys.look_up(asker.key.as_deref(), request)?;
        Ok((changing, seen))
    }

    pub(crate) fn prompt(&self, asker: &Asker, request: TurnRequest) -> Result<Accepted<Ticket>> {
        self.check_prompt(asker, &request)?;
        let (_changing, seen) = self.admit(asker, || json!(["prompt", request]))?;
        let new_key = match seen {
            Seen::Before(turn) => {
                let ticket = self.ticket(turn.unwrap_or_default())?;
                return Ok(Accepted::again(ticket));
            }
            Seen::Never(new_key) => new_key,
        };
        let ticket = Ticket::new(self.next_number()?, new_key.is_some());

        // Counted first, so that the disk has room for its end.
        self.run.state().open_turns += 1;
        let recorded = self.record(&NewRecord::Prompt {
            turn: ticket.number,
            key: asker.key.as_deref(),
            by: asker.by,
            conversation: request.conversation.as_deref(),
            bytes_in: request.text.len(),
            input: &request.text,
        });
        recorded.inspect_err(|_| self.run.state().open_turns -= 1)?;

        let mut state = self.state();
        state.last_number = ticket.number;
        state.keys.remember(new_key, Some(ticket.number));
        state.waiting.push_back(Waiting {
            ticket: ticket.clone(),
            request,
        });
        drop(state);

        self.announce_change();
        Ok(Accepted::first(ticket))
    }

    fn check_prompt(&self, asker: &Asker, request: &TurnRequest) -> Result<()> {
        if request.time_limit == Some(Duration::ZERO) {
            let cause = "a turn's time must be above zero";
            return Err(Error::refusal(Code::Invalid, cause));
        }
        check_size(&request.text)?;
        request.check_codex_options(self.is_codex)?;

        if self.state().is_editors && !matches!(asker.by, AskedBy::Editor) {
            let cause = "only the editor prompts this agent";
            return Err(Error::refusal(Code::Unsupported, cause));
        }
        Ok(())
    }

    /// From now on nobody else may prompt.
    pub(crate) fn reserve_for_editor(&self) {
        self.state().is_editors = true;
    }

    /// The number for a new turn, if one may be added.
    fn next_number(&self) -> Result<u64> {
        let run_has_ended = self.run.end_message();
        let state = self.state();

        if state.is_closing {
            return Err(Error::refusal(Code::Closed, "the conversation is closed"));
        }
        if let Some(why) = state.ended.as_ref().or(run_has_ended.as_ref()) {
            return Err(has_ended(why));
        }
        if state.waiting.len() == MAX_WAITING {
            return Err(Error::refusal(
                Code::Full,
                format!("{MAX_WAITING} prompts wait already"),
            ));
        }
        Ok(state.last_number + 1)
    }

    /// Adds to the running turn, which must be `turn` if that is given.
    pub(crate) fn steer(
        &self,
        asker: &Asker,
        turn: Option<u64>,
        text: String,
    ) -> Result<Accepted<u64>> {
        if !self.is_codex {
            return Err(Error::refusal(
                Code::Unsupported,
                "only Codex can be steered",
            ));
        }
        check_size(&text)?;
        let (_changing, seen) = self.admit(asker, || json!(["steer", turn, text]))?;
        let new_key = match seen {
            Seen::Before(turn) => return Ok(Accepted::again(turn.unwrap_or_default())),
            Seen::Never(new_key) => new_key,
        };

        let turn = self.turn_to_steer(turn)?;
        self.record(&NewRecord::Steer {
            turn,
            key: asker.key.as_deref(),
            input: &text,
        })?;

        let mut state = self.state();
        state.keys.remember(new_key, Some(turn));
        if let Some(running) = &mut state.running {
            running.unread_steers.push(text.clone());
            running.steers.push(text);
        }
        drop(state);

        self.announce_change();
        Ok(Accepted::first(turn))
    }

    fn turn_to_steer(&self, wanted: Option<u64>) -> Result<u64> {
        let state = self.state();
        let Some(running) = state.running.as_ref().filter(|turn| !turn.is_stopping) else {
            return Err(Error::refusal(Code::Conflict, "no turn is running"));
        };

        let number = running.ticket.number;
        if wanted.is_some_and(|wanted| wanted != number) {
            return Err(Error::refusal(
                Code::Conflict,
                format!("it is turn {number} that runs"),
            ));
        }
        if running.unread_steers.len() == MAX_WAITING {
            return Err(Error::refusal(
                Code::Full,
                format!("{MAX_WAITING} steers wait already"),
            ));
        }
        Ok(number)
    }

    /// Stops a turn, by default the running one. One that is queued is withdrawn.
    pub(crate) fn interrupt(
        &self,
        asker: &Asker,
        turn: Option<u64>,
    ) -> Result<Accepted<Option<u64>>> {
        let (changing, seen) = self.admit(asker, || json!(["interrupt", turn]))?;
        let new_key = match seen {
            Seen::Before(turn) => return Ok(Accepted::again(turn)),
            Seen::Never(new_key) => new_key,
        };

        let mut state = self.state();
        if let Some(number) = turn {
            state.check_number(number)?;
        }
        let turn = turn.or(state.running_number());
        state.keys.remember(new_key, turn);

        let is_meant = |ticket: &Ticket| Some(ticket.number) == turn;
        if let Some(running) = &mut state.running {
            running.is_stopping |= is_meant(&running.ticket);
        }
        let queued = state
            .waiting
            .iter()
            .map(|turn| turn.ticket.clone())
            .find(is_meant);
        drop(state);

        if let Some(ticket) = queued {
            let end = RunEnd::cancelled("it was withdrawn before it ran");
            self.settle(&changing, &ticket, TurnResult::without_text(end));
        }
        self.announce_change();
        Ok(Accepted::first(turn))
    }

    /// Refuses new prompts. The conversation ends when the accepted ones are done.
    pub(crate) fn close(&self, asker: &Asker) -> Result<()> {
        let (changing, _) = self.admit(asker, || json!(["close"]))?;
        self.begin_to_close(&changing, asker.by);
        Ok(())
    }

    /// For closes of our own, which need nobody's leave.
    pub(crate) fn close_as(&self, by: AskedBy) {
        self.begin_to_close(&self.begin_change(), by);
    }

    pub(super) fn begin_to_close(&self, _: &Changing, by: AskedBy) {
        let state = self.state();
        if state.is_closing || state.ended.is_some() {
            return;
        }
        drop(state);

        self.run.record(&NewRecord::Close { by });
        self.state().is_closing = true;
        self.announce_change();
    }

    /// A record that fails has aborted the run, and the request is not done.
    pub(super) fn record(&self, record: &NewRecord) -> Result<()> {
        if self.run.record(record) {
            return Ok(());
        }
        Err(has_ended(&self.run.end_message().unwrap_or_default()))
    }
}
