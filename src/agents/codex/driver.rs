//! Takes Codex through its turns: opens its thread, sends prompts, and follows its notifications.

use super::answer::LatestMessage;
use super::home::ENVIRONMENT;
use super::instructions::instructions;
use super::requests::Responder;
use super::tokens::TokenCount;
use super::turn_status::turn_end;
use crate::agents::exchange::{Driver, Exchange, OPENING_TIMEOUT, SHORT_REQUEST_TIMEOUT};
use crate::agents::turn::TurnFacts;
use crate::agents::turn_end::TurnEnd;
use crate::agents::wiring::Wiring;
use crate::call::after;
use crate::host::TurnRequest;
use crate::outcome::FailureKind;
use crate::process::REPLY_TIMEOUT;
use crate::protocol::peer::{Answer, Message, Peer};
use crate::protocol::{RpcError, identity};
use crate::sandbox::{LocalHandle, Network};
use crate::sys;
use serde_json::{Value, json};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

/// Codex's code for a request that it is too busy to take.
const OVERLOADED: i64 = -32001;
const RETRY_PAUSES_MS: [u64; 4] = [100, 200, 400, 800];

pub(super) struct CodexDriver {
    sandbox: LocalHandle,
    model: Option<String>,
    responder: Responder,
    /// Codex calls a conversation a thread.
    thread_id: Option<String>,
    turn: CodexTurn,
    tokens: TokenCount,
}

/// What we know of the turn that Codex is running.
#[derive(Default)]
struct CodexTurn {
    id: Option<Value>,
    latest: LatestMessage,
    /// The `turn` of `turn/completed`.
    completed: Option<Value>,
    /// Steers and an interrupt must name the turn, so they wait here until it has an id.
    steers: Vec<String>,
    is_cancelled: bool,
}

/// The notifications that matter to us.
enum Notification {
    TurnStarted,
    TextDelta,
    ItemCompleted,
    TokensUpdated,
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
            "turn/completed" => Some(Self::TurnCompleted),
            _ => None,
        }
    }
}

/// What we ask of Codex.
impl CodexDriver {
    pub(super) fn new(wiring: &Wiring, sandbox: LocalHandle, model: Option<String>) -> Self {
        Self {
            sandbox,
            model,
            responder: Responder::new(wiring.gateway.clone()),
            thread_id: None,
            turn: CodexTurn::default(),
            tokens: TokenCount::new(wiring.settings.opening.resumed().is_some()),
        }
    }

    fn initialize(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd> {
        // Codex takes a host's tools only through its experimental API.
        let params = json!({"clientInfo": identity(), "capabilities": {"experimentalApi": true}});
        self.require(exchange, "initialize", params, SHORT_REQUEST_TIMEOUT)?;

        exchange.peer().notify("initialized", json!({}));
        Ok(())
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
        let method = if let Some(wanted) = opening.resumed() {
            params["threadId"] = json!(wanted);
            params["excludeTurns"] = json!(true);
            "thread/resume"
        } else {
            params["dynamicTools"] = tools;
            "thread/start"
        };
        let opened = self.require(exchange, method, params, OPENING_TIMEOUT)?;
        let thread = &opened["thread"];

        let id = thread_id(thread, opening.resumed())?;
        self.thread_id = Some(id.to_owned());
        exchange.wiring.queue.set_id(id);

        check_environments(&thread["environments"])
    }

    /// The params of `turn/start`.
    fn turn_params(&self, request: TurnRequest) -> Value {
        let network_access = match self.sandbox.facts().network {
            Network::Off => "restricted",
            Network::Host | Network::Allow(_) => "enabled",
        };

        let mut params = Value::Object(request.params);
        params["threadId"] = json!(self.thread_id);
        params["input"] = request
            .blocks
            .map_or_else(|| text_input(&request.text), Value::Array);
        // Under its default policy, Codex would refuse every patch itself.
        params["sandboxPolicy"] =
            json!({"type": "externalSandbox", "networkAccess": network_access});
        params
    }

    /// Takes the turn's id, and sends what has waited for it.
    fn note_turn(&mut self, peer: &Peer, turn: &Value) {
        self.turn.id = Some(turn["id"].clone());
        self.send_wishes(peer);
    }

    /// The answers tell us nothing. It is `turn/completed` that says when Codex has stopped.
    fn send_wishes(&mut self, peer: &Peer) {
        let Some(turn_id) = &self.turn.id else {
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
            match exchange.request(self, method, params.clone(), timeout)? {
                Err(error) if error.code() == OVERLOADED => {}
                answer => return Ok(answer),
            }

            let jitter_ms = (sys::random().unwrap_or(0) % pause_ms) / 2;
            std::thread::sleep(Duration::from_millis(pause_ms + jitter_ms));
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
            Notification::TurnStarted => self.note_turn(peer, &params["turn"]),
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
            }
            Notification::TokensUpdated => self.tokens.update(params, self.turn.id.as_ref()),
            Notification::ExecutorDisconnected => {
                let cause = "Codex has lost its executor";
                return Err(TurnEnd::failed(FailureKind::Transport, cause));
            }
            Notification::TurnCompleted => self.turn.completed = Some(params["turn"].clone()),
        }
        Ok(())
    }
}

impl Driver for CodexDriver {
    fn open(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd> {
        self.initialize(exchange)?;
        self.open_thread(exchange)
    }

    fn run_turn(
        &mut self,
        exchange: &mut Exchange,
        request: TurnRequest,
    ) -> Result<TurnEnd, TurnEnd> {
        // What Codex has said since the last turn is not about this one.
        self.turn = CodexTurn::default();

        let params = self.turn_params(request);
        match self.request(exchange, "turn/start", params, OPENING_TIMEOUT)? {
            Ok(started) => self.note_turn(exchange.peer(), &started["turn"]),
            Err(error) => return Ok(refused("turn/start", &error)),
        }

        loop {
            if let Some(turn) = &self.turn.completed {
                return Ok(turn_end(turn));
            }
            exchange.hear_more(self)?;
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

fn text_input(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

fn refused(method: &str, error: &RpcError) -> TurnEnd {
    TurnEnd::failed(
        FailureKind::Protocol,
        format!("Codex refused {method}: {error}"),
    )
}

/// The id of the thread that Codex has opened, which must be the `wanted` one if there is one.
fn thread_id<'a>(thread: &'a Value, wanted: Option<&str>) -> Result<&'a str, TurnEnd> {
    match thread["id"].as_str() {
        Some(id) if wanted.is_none() || wanted == Some(id) => Ok(id),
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
