//! Takes Codex through its turns. `opening.rs` comes before them, and `notifications.rs` hears how
//! they go.

use super::course::{Course, Progress};
use super::effort::LastingMode;
use super::images;
use super::requests::Responder;
use super::tokens::TokenCount;
use crate::agents::block::text_block;
use crate::agents::exchange::{Driver, Exchange, OPENING_TIMEOUT, SHORT_REQUEST_TIMEOUT};
use crate::agents::turn::TurnFacts;
use crate::agents::turn_end::TurnEnd;
use crate::agents::wiring::{Opening, Wiring};
use crate::call::after;
use crate::host::{TurnQueue, TurnRequest};
use crate::outcome::FailureKind;
use crate::process::REPLY_TIMEOUT;
use crate::protocol::peer::{Answer, Message, Peer};
use crate::protocol::{BROKEN, INVALID_REQUEST, RpcError};
use crate::sandbox::{LocalHandle, Network};
use crate::sys;
use serde_json::{Value, json};
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// Codex's code for a request that it is too busy to take.
const OVERLOADED: i64 = -32001;
const UPDATE_SETTINGS: &str = "thread/settings/update";
const RETRY_PAUSES_MS: [u64; 4] = [100, 200, 400, 800];

pub(super) struct CodexDriver {
    pub(super) sandbox: LocalHandle,
    pub(super) model: Option<String>,
    pub(super) queue: Arc<TurnQueue>,
    pub(super) responder: Responder,
    /// Codex calls a conversation a thread.
    pub(super) thread_id: Option<String>,
    pub(super) mode: LastingMode,
    pub(super) turn: Course,
    pub(super) tokens: TokenCount,
}

impl CodexDriver {
    pub(super) fn new(wiring: &Wiring, sandbox: LocalHandle, model: Option<String>) -> Self {
        Self {
            sandbox,
            model,
            responder: Responder::new(wiring.gateway.clone()),
            thread_id: None,
            queue: wiring.queue.clone(),
            mode: LastingMode::default(),
            turn: Course::default(),
            tokens: TokenCount::new(!matches!(wiring.settings.opening, Opening::New)),
        }
    }
}

/// A turn. Where a step gives two results, the inner error ends only the turn.
impl CodexDriver {
    /// Under its default policy, Codex would refuse every patch itself.
    fn sandbox_policy(&self) -> Value {
        let network_access = match self.sandbox.facts().network {
            Network::Off => "restricted",
            Network::Host | Network::Allow(_) => "enabled",
        };
        json!({"type": "externalSandbox", "networkAccess": network_access})
    }

    fn start_turn(
        &mut self,
        exchange: &mut Exchange,
        request: TurnRequest,
    ) -> Result<Result<(), TurnEnd>, TurnEnd> {
        let mut input = request
            .blocks
            .unwrap_or_else(|| vec![text_block(&request.text)]);
        match self.read_images(exchange, request.images)? {
            Ok(images) => input.extend(images),
            Err(end) => return Ok(Err(end)),
        }

        let mut params = Value::Object(request.params);
        params["threadId"] = json!(self.thread_id);
        params["input"] = Value::Array(input);
        params["sandboxPolicy"] = self.sandbox_policy();
        if let Some(effort) = request.effort {
            params["effort"] = json!(effort);
        }
        if let Some(schema) = request.output_schema {
            params["outputSchema"] = schema;
        }

        match self.request(exchange, "turn/start", params, OPENING_TIMEOUT)? {
            // Notifications may have told us more already.
            Ok(_) if self.turn.id.is_some() || self.turn.completed.is_some() => {}
            Ok(started) => self.turn.note_start(&started["turn"]),
            Err(error) => return Ok(Err(refused("turn/start", &error))),
        }
        self.send_wishes(exchange.peer());
        Ok(Ok(()))
    }

    fn read_images(
        &mut self,
        exchange: &mut Exchange,
        paths: Vec<PathBuf>,
    ) -> Result<Result<Vec<Value>, TurnEnd>, TurnEnd> {
        if paths.is_empty() {
            return Ok(Ok(Vec::new()));
        }

        let workspace = self.sandbox.workspace().to_owned();
        let read = exchange.meanwhile(self, move |scope| {
            let blocks = images::read_all(scope, &workspace, &paths);
            blocks.map_err(|error| RpcError::new(BROKEN, error.to_string()))
        })?;
        Ok(match read {
            Ok(mut blocks) => Ok(blocks.as_array_mut().map(mem::take).unwrap_or_default()),
            Err(error) => Err(TurnEnd::failed(FailureKind::Setup, error.message())),
        })
    }

    fn start_goal(
        &mut self,
        exchange: &mut Exchange,
        request: TurnRequest,
    ) -> Result<Result<(), TurnEnd>, TurnEnd> {
        // A goal's turns carry no settings, and a thread is opened read-only.
        let settings = json!({
            "threadId": self.thread_id,
            "sandboxPolicy": self.sandbox_policy(),
            "effort": request.effort,
        });
        let goal = json!({
            "threadId": self.thread_id,
            "objective": request.text,
            "tokenBudget": request.goal_tokens,
            "status": "active",
            "origin": "user",
        });

        for (method, params) in [(UPDATE_SETTINGS, settings), ("thread/goal/set", goal)] {
            if let Err(error) = self.request(exchange, method, params, OPENING_TIMEOUT)? {
                return Ok(Err(refused(method, &error)));
            }
        }
        self.turn.note_goal_set();
        Ok(Ok(()))
    }

    fn wait_for_end(&mut self, exchange: &mut Exchange) -> Result<TurnEnd, TurnEnd> {
        loop {
            match self.turn.progress() {
                Progress::Running => exchange.hear_more(self)?,
                Progress::PausedUntil(time) => exchange.hear_until(self, time)?,
                Progress::Over(end) => return Ok(end),
            }
        }
    }

    /// A goal stays active after an interrupt. It would start again after the next turn, or at a
    /// resume.
    pub(super) fn clear_goal(
        &mut self,
        exchange: &mut Exchange,
        thread: &str,
    ) -> Result<(), TurnEnd> {
        let method = "thread/goal/clear";
        let has_goal = self.turn.goal.is_some();

        let params = json!({"threadId": thread});
        match self.request(exchange, method, params, SHORT_REQUEST_TIMEOUT)? {
            Ok(_) => Ok(()),
            // Goals are turned off, or there is no such thread.
            Err(error) if error.code() == INVALID_REQUEST && !has_goal => Ok(()),
            Err(error) => Err(refused(method, &error)),
        }
    }

    /// Sees to it that neither a goal nor an effort outlasts its turn.
    fn tidy_up(&mut self, exchange: &mut Exchange, has_own_effort: bool) -> Result<(), TurnEnd> {
        let thread = self.thread_id.clone().unwrap_or_default();
        self.clear_goal(exchange, &thread)?;

        if has_own_effort {
            let params = json!({"threadId": thread, "collaborationMode": self.mode.to_json()});
            self.require(exchange, UPDATE_SETTINGS, params, SHORT_REQUEST_TIMEOUT)?;
        }
        Ok(())
    }

    /// The answers tell us nothing. Notifications say when a steer is read, and when Codex has
    /// stopped.
    pub(super) fn send_wishes(&mut self, peer: &Peer) {
        let Some(turn_id) = self.turn.running_id() else {
            return;
        };

        for text in self.turn.steers.drain(..) {
            let params = json!({
                "threadId": self.thread_id,
                "expectedTurnId": turn_id,
                "input": [text_block(&text)],
            });
            peer.request("turn/steer", params, after(REPLY_TIMEOUT));
        }
        // This may go twice, as Codex can refuse one that comes before `turn/started`.
        if self.turn.is_cancelled {
            let params = json!({"threadId": self.thread_id, "turnId": turn_id});
            peer.request("turn/interrupt", params, after(REPLY_TIMEOUT));
        }
    }

    /// Like [`Exchange::request`], but tries again while Codex says that it is overloaded.
    fn request(
        &mut self,
        exchange: &mut Exchange,
        method: &str,
        params: Value,
        timeout: Duration,
    ) -> Result<Answer, TurnEnd> {
        for pause_ms in RETRY_PAUSES_MS {
            match self.request_once(exchange, method, params.clone(), timeout)? {
                Err(error) if error.code() == OVERLOADED => {}
                answer => return Ok(answer),
            }

            let jitter_ms = (sys::random().unwrap_or(0) % pause_ms) / 2;
            std::thread::sleep(Duration::from_millis(pause_ms + jitter_ms));
        }

        self.request_once(exchange, method, params, timeout)
    }

    /// A stop may have come while we read images or paused, and then Codex must begin nothing.
    fn request_once(
        &mut self,
        exchange: &mut Exchange,
        method: &str,
        params: Value,
        timeout: Duration,
    ) -> Result<Answer, TurnEnd> {
        let begins_work = matches!(method, "turn/start" | "thread/goal/set");
        if begins_work && exchange.is_stopping(self)? {
            return Ok(Err(RpcError::new(BROKEN, "the turn has been stopped")));
        }
        exchange.request(self, method, params, timeout)
    }

    /// For a request that we cannot do without.
    pub(super) fn require(
        &mut self,
        exchange: &mut Exchange,
        method: &str,
        params: Value,
        timeout: Duration,
    ) -> Result<Value, TurnEnd> {
        let answer = self.request(exchange, method, params, timeout)?;
        answer.map_err(|error| refused(method, &error))
    }
}

impl Driver for CodexDriver {
    fn open(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd> {
        self.open_conversation(exchange)
    }

    fn run_turn(
        &mut self,
        exchange: &mut Exchange,
        request: TurnRequest,
    ) -> Result<TurnEnd, TurnEnd> {
        // A TUI may have begun a compaction, during which Codex would refuse the prompt.
        while self.turn.running_id().is_some() {
            exchange.hear_more(self)?;
        }
        if self.turn.is_cancelled {
            return Ok(TurnEnd::Interrupted);
        }

        // What Codex has said since the last turn is not about this one.
        self.turn = Course::default();
        self.mode.note_choices(&request.params);
        let has_own_effort = request.effort.is_some();

        let started = match request.goal_tokens {
            Some(_) => self.start_goal(exchange, request)?,
            None => self.start_turn(exchange, request)?,
        };
        let end = match started {
            Ok(()) => self.wait_for_end(exchange)?,
            Err(end) => end,
        };

        match self.tidy_up(exchange, has_own_effort) {
            // A Codex that has exited since has still ended this turn.
            Err(failure) if exchange.peer().ended().is_none() => Err(failure),
            _ => Ok(end),
        }
    }

    fn hear(
        &mut self,
        peer: &Arc<Peer>,
        message: Message,
        answer: &mut String,
    ) -> Result<(), TurnEnd> {
        if let Some(id) = message.id.clone() {
            self.responder.answer(peer, id, message);
            return Ok(());
        }

        self.hear_notification(peer, &message, answer)
    }

    fn steer(&mut self, peer: &Peer, text: String) {
        self.turn.steers.push(text);
        self.send_wishes(peer);
    }

    fn cancel(&mut self, peer: &Peer) {
        self.turn.is_cancelled = true;
        self.send_wishes(peer);
    }

    fn end_turn(&mut self) -> TurnFacts {
        let turn = mem::take(&mut self.turn);
        TurnFacts {
            tokens: self.tokens.take_usage(),
            raw: turn.completed.map(Ok),
            answer_start: turn.latest.start(),
        }
    }
}

fn refused(method: &str, error: &RpcError) -> TurnEnd {
    TurnEnd::failed(
        FailureKind::Protocol,
        format!("Codex refused {method}: {error}"),
    )
}
