//! Takes Codex through its turns: opens its thread, sends prompts, and follows its notifications.

use super::course::{Course, Progress};
use super::effort::LastingMode;
use super::goal::Goal;
use super::home::ENVIRONMENT;
use super::instructions::{instructions, renew_paragraph};
use super::requests::Responder;
use super::tokens::TokenCount;
use super::{distrust, history, images};
use crate::agents::exchange::{Driver, Exchange, OPENING_TIMEOUT, SHORT_REQUEST_TIMEOUT};
use crate::agents::turn::TurnFacts;
use crate::agents::turn_end::TurnEnd;
use crate::agents::wiring::{Opening, Wiring};
use crate::call::after;
use crate::host::{TurnQueue, TurnRequest};
use crate::outcome::FailureKind;
use crate::process::REPLY_TIMEOUT;
use crate::protocol::peer::{Answer, Message, Peer};
use crate::protocol::{BROKEN, INVALID_REQUEST, RpcError, identity};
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
    sandbox: LocalHandle,
    model: Option<String>,
    queue: Arc<TurnQueue>,
    responder: Responder,
    /// Codex calls a conversation a thread.
    thread_id: Option<String>,
    mode: LastingMode,
    turn: Course,
    tokens: TokenCount,
}

/// The notifications that matter to us.
enum Notification {
    TurnStarted,
    TextDelta,
    ItemCompleted,
    TokensUpdated,
    GoalUpdated,
    GoalCleared,
    ExecutorDisconnected,
    TurnCompleted,
}

impl Notification {
    fn named(method: &str) -> Option<Self> {
        match method {
            "turn/started" => Some(Self::TurnStarted),
            "item/agentMessage/delta" => Some(Self::TextDelta),
            "item/completed" => Some(Self::ItemCompleted),
            "thread/tokenUsage/updated" => Some(Self::TokensUpdated),
            "thread/environment/disconnected" => Some(Self::ExecutorDisconnected),
            "thread/goal/updated" => Some(Self::GoalUpdated),
            "thread/goal/cleared" => Some(Self::GoalCleared),
            "turn/completed" => Some(Self::TurnCompleted),
            _ => None,
        }
    }
}

/// The opening.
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

    fn initialize(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd> {
        // Codex takes a host's tools only through its experimental API.
        let params = json!({"clientInfo": identity(), "capabilities": {"experimentalApi": true}});
        self.require(exchange, "initialize", params, SHORT_REQUEST_TIMEOUT)?;

        exchange.peer().notify("initialized", json!({}));
        Ok(())
    }

    fn check_distrust(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd> {
        let params = json!({"cwd": self.sandbox.workspace(), "includeLayers": true});
        let in_effect = self.require(exchange, "config/read", params, SHORT_REQUEST_TIMEOUT)?;

        distrust::check(&in_effect, self.sandbox.workspace())
    }

    fn open_thread(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd> {
        let opening = exchange.wiring.settings.opening.clone();
        let mut params = json!({
            "cwd": self.sandbox.workspace(),
            "model": self.model,
            "approvalPolicy": "on-request",
            "approvalsReviewer": "user",
            "developerInstructions": instructions(exchange.wiring.gate(), &self.sandbox),
        });
        let tools = self.responder.declare_tools()?;

        // A thread keeps the tools that it was started with.
        match opening.resumed().or(opening.forked()) {
            Some(earlier) => {
                params["threadId"] = json!(earlier);
                params["excludeTurns"] = json!(true);
            }
            None => params["dynamicTools"] = tools,
        }

        let method = match &opening {
            Opening::New | Opening::LeftToEditor(_) => "thread/start",
            // A fork does not inherit the goal, and the original must keep its own.
            Opening::Fork(_) => "thread/fork",
            Opening::Resume(id) => {
                self.clear_goal(exchange, id)?;
                "thread/resume"
            }
        };
        let opened = self.require(exchange, method, params, OPENING_TIMEOUT)?;
        let thread = &opened["thread"];

        let id = thread_id(thread, &opening)?;
        self.thread_id = Some(id.to_owned());
        self.mode = LastingMode::of_thread(&opened);
        self.queue.offer_history(history::read);
        exchange.wiring.set_id(id)?;
        if opening.resumed().or(opening.forked()).is_some() {
            renew_paragraph(exchange.wiring.gate(), exchange.peer(), id);
        }

        check_environments(&thread["environments"])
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
        let mut input = request.blocks.unwrap_or_else(|| text_input(&request.text));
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
        let settings = json!({"threadId": self.thread_id, "sandboxPolicy": self.sandbox_policy(), "effort": request.effort});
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
    fn clear_goal(&mut self, exchange: &mut Exchange, thread: &str) -> Result<(), TurnEnd> {
        let method = "thread/goal/clear";
        let has_goal = self.turn.goal.is_some();

        match self.request(
            exchange,
            method,
            json!({"threadId": thread}),
            SHORT_REQUEST_TIMEOUT,
        )? {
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
    fn send_wishes(&mut self, peer: &Peer) {
        let Some(turn_id) = self.turn.running_id() else {
            return;
        };

        for text in self.turn.steers.drain(..) {
            let params = json!({"threadId": self.thread_id, "expectedTurnId": turn_id, "input": text_input(&text)});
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
    fn require(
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

/// What Codex tells us.
impl CodexDriver {
    fn is_about_our_thread(&self, params: &Value) -> bool {
        match &self.thread_id {
            Some(ours) => params["threadId"] == *ours,
            None => false,
        }
    }

    fn follow(
        &mut self,
        peer: &Peer,
        notification: Notification,
        params: &Value,
        answer: &mut String,
    ) -> Result<(), TurnEnd> {
        match notification {
            Notification::TurnStarted => {
                self.turn.note_start(&params["turn"]);
                self.send_wishes(peer);
            }
            Notification::TextDelta => {
                let delta = params["delta"].as_str().unwrap_or_default();
                self.turn.latest.extend(answer, &params["itemId"], delta);
            }
            Notification::ItemCompleted => {
                let item = &params["item"];
                if item["type"] == "agentMessage" {
                    let whole = item["text"].as_str().unwrap_or_default();
                    self.turn.latest.complete(answer, &item["id"], whole);
                }
                if item["type"] == "userMessage"
                    && let Some(steer) = self.turn.note_user_message(item)
                {
                    self.queue.note_steer_read(steer);
                }
            }
            Notification::TokensUpdated => {
                self.tokens.update(params, self.turn.id.as_ref());
                self.queue.report_tokens(self.tokens.so_far());
            }
            Notification::GoalUpdated => self.turn.goal = Some(Goal::of(&params["goal"])),
            Notification::GoalCleared => self.turn.goal = None,
            Notification::ExecutorDisconnected => {
                let cause = "Codex has lost its executor";
                return Err(TurnEnd::failed(FailureKind::Transport, cause));
            }
            Notification::TurnCompleted => self.turn.note_completion(&params["turn"]),
        }
        Ok(())
    }
}

impl Driver for CodexDriver {
    fn open(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd> {
        self.initialize(exchange)?;
        self.check_distrust(exchange)?;
        self.open_thread(exchange)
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

        // Subagents speak on the same connection.
        if !self.is_about_our_thread(&message.params) {
            return Ok(());
        }

        match Notification::named(&message.method) {
            Some(notification) => self.follow(peer, notification, &message.params, answer),
            None => Ok(()),
        }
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

fn text_input(text: &str) -> Vec<Value> {
    vec![json!({"type": "text", "text": text})]
}

fn refused(method: &str, error: &RpcError) -> TurnEnd {
    TurnEnd::failed(
        FailureKind::Protocol,
        format!("Codex refused {method}: {error}"),
    )
}

/// The id of the thread that Codex has opened. A resume must keep the id, and a fork must not.
fn thread_id<'a>(thread: &'a Value, opening: &Opening) -> Result<&'a str, TurnEnd> {
    let wanted = opening.resumed();
    match thread["id"].as_str() {
        Some(id) if wanted.unwrap_or(id) == id && opening.forked() != Some(id) => Ok(id),
        _ => {
            let cause = "Codex did not open the conversation that was asked for";
            Err(TurnEnd::failed(FailureKind::Protocol, cause))
        }
    }
}

/// An environment is a place where Codex can run commands. Ours must be the only one.
fn check_environments(environments: &Value) -> Result<(), TurnEnd> {
    let has_only_ours = match environments.as_array().map(Vec::as_slice) {
        Some([only]) => only["environmentId"] == ENVIRONMENT,
        _ => false,
    };
    if has_only_ours {
        return Ok(());
    }

    let cause = format!(
        "Codex could run commands outside the sandbox: its environments are {environments}"
    );
    Err(TurnEnd::failed(FailureKind::Setup, cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_may_have_our_environment_and_no_other() {
        let ours = json!({"environmentId": "agent-socket"});
        let local = json!({"environmentId": "local"});

        for environments in [json!([local]), json!([ours, local]), json!([]), Value::Null] {
            let Err(TurnEnd::Failed(kind, cause)) = check_environments(&environments) else {
                panic!("{environments} was accepted");
            };
            assert_eq!(kind, FailureKind::Setup);
            assert!(cause.contains("outside the sandbox"), "{cause}");
        }

        assert_eq!(check_environments(&json!([ours])), Ok(()));
    }
}
