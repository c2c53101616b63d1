//! An agent from its start to its end. One thread opens it, takes it through each turn of the
//! queue, and hears it in between.
//!
//! Here and in the drivers, an `Err(TurnEnd)` means that the agent cannot go on.

use super::exchange::{Driver, Exchange, GRACE};
use super::process::AgentProcess;
use super::turn_end::TurnEnd;
use super::wiring::Wiring;
use crate::call::after;
use crate::error::Result;
use crate::host::{Gate, Next, TurnQueue, TurnRequest, TurnResult};
use crate::outcome::RunEnd;
use crate::usage::Usage;
use std::sync::Arc;
use std::time::Duration;

/// How long an agent has to exit after a turn that did not complete.
const SHORT_GRACE: Duration = Duration::from_millis(500);

/// Ends what has served the agent, once its process is gone.
type CleanUp = Box<dyn FnOnce() -> Result<()> + Send>;

pub(crate) struct LiveAgent {
    exchange: Exchange,
    driver: Box<dyn Driver + Send>,
    clean_up: CleanUp,
    gate: Gate,
    queue: Arc<TurnQueue>,
    idle_time: Duration,
    /// How long it gets to exit.
    grace: Duration,
    /// Of all turns.
    tokens: Usage,
    /// What the run had used when the latest turn began.
    used_before_turn: Usage,
}

impl LiveAgent {
    pub(super) fn new(
        process: AgentProcess,
        wiring: Wiring,
        driver: Box<dyn Driver + Send>,
        clean_up: CleanUp,
    ) -> Self {
        Self {
            gate: wiring.gate().clone(),
            queue: wiring.queue.clone(),
            idle_time: wiring.settings.idle.unwrap_or(Duration::MAX),
            exchange: Exchange::new(process, wiring),
            driver,
            clean_up,
            grace: GRACE,
            tokens: Usage::default(),
            used_before_turn: Usage::default(),
        }
    }

    /// Returns when the agent is gone and every turn is done, with the tokens of them all. The end
    /// is `completed` if the conversation was closed, however its turns went.
    pub(crate) fn converse(mut self) -> (RunEnd, Usage) {
        let mut end = match self.take_turns() {
            Ok(()) => TurnEnd::Completed,
            Err(end) => {
                self.grace = SHORT_GRACE;
                self.exchange.true_end(end)
            }
        };
        self.queue.refuse_more(end.reason());

        // A turn that ends with its agent is done only when nothing more can come of it.
        self.exchange.end_agent(self.grace);
        self.finish_turn(&end);
        self.driver.end_turn();
        self.queue.end(end.reason());

        // However it went, the owner must learn that a process may be left.
        if let Err(error) = (self.clean_up)() {
            end = TurnEnd::from(error);
        }
        (end.to_record(), self.tokens)
    }

    /// Returns `Ok` once the queue is closed and empty.
    fn take_turns(&mut self) -> Result<(), TurnEnd> {
        self.driver.open(&mut self.exchange)?;
        self.queue.set_open();

        let mut idle_until = after(self.idle_time);
        while !self.queue.is_finished() {
            self.exchange.catch_up(&mut *self.driver)?;

            match self.queue.begin_next() {
                Next::Turn(number, request) => {
                    self.take_turn(number, *request)?;
                    idle_until = after(self.idle_time);
                }
                Next::Nothing => self.exchange.pause(&mut *self.driver, idle_until)?,
                Next::Closed => break,
            }
        }
        Ok(())
    }

    fn take_turn(&mut self, number: u64, request: TurnRequest) -> Result<(), TurnEnd> {
        self.used_before_turn = self.gate.status().usage();
        self.exchange.begin_turn(number, request.time_limit)?;

        let reported = self.driver.run_turn(&mut self.exchange, request)?;
        let end = self.exchange.settle_turn(reported)?;

        self.grace = if end == TurnEnd::Completed {
            GRACE
        } else {
            SHORT_GRACE
        };
        self.finish_turn(&end);
        Ok(())
    }

    /// Does nothing if no turn is running.
    fn finish_turn(&mut self, end: &TurnEnd) {
        let Some(mut turn) = self.exchange.take_turn() else {
            return;
        };
        let facts = self.driver.end_turn();
        turn.record_last_text(&self.queue);

        let text = match end {
            TurnEnd::Completed => turn.answer.get(facts.answer_start..).unwrap_or_default(),
            _ => &turn.answer,
        };
        let processes = self
            .gate
            .status()
            .usage()
            .processes_since(self.used_before_turn);
        self.gate.add_tokens(facts.tokens);
        self.tokens = self.tokens.plus(facts.tokens);

        let result = TurnResult {
            end: end.to_record(),
            text: Some(text.into()),
            usage: processes.plus(facts.tokens),
            raw: facts.raw,
            unread_steers: 0,
        };
        self.queue.finish_turn(result, facts.tokens);
    }
}
