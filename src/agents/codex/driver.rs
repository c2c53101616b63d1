//! Takes Codex through a turn: opens its thread, sends the prompt, and follows its notifications.

use super::answer::LatestMessage;
use super::home::ENVIRONMENT;
use super::instructions::instructions;
use super::requests::Responder;
use super::tokens::TokenCount;
use super::turn_status::turn_end;
use crate::agents::conversation::Conversation;
use crate::agents::exchange::{
    Cancellation, Driver, Exchange, OPENING_TIMEOUT, SHORT_REQUEST_TIMEOUT,
};
use crate::agents::turn_end::TurnEnd;
use crate::call::after;
use crate::outcome::FailureKind;
use crate::process::REPLY_TIMEOUT;
use crate::protocol::identity;
use crate::protocol::peer::{Message, Peer};
use crate::sandbox::{LocalHandle, Network};
use crate::sys;
use serde_json::{Value, json};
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
    turn_id: Option<Value>,
    latest: LatestMessage,
    tokens: TokenCount,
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
    pub(super) fn new(
        conversation: &Conversation,
        sandbox: LocalHandle,
        model: Option<String>,
    ) -> Self {
        Self {
            sandbox,
            model,
            responder: Responder::new(conversation.gateway.clone()),
            thread_id: None,
            turn_id: None,
            latest: LatestMessage::default(),
            tokens: TokenCount::new(conversation.resume.is_some()),
        }
    }

    pub(super) fn run_turn(
        &mut self,
        exchange: &mut Exchange,
        conversation: &mut Conversation,
    ) -> TurnEnd {
        let end = match self.begin(exchange, conversation) {
            Ok(()) => exchange.hear_until_end(self),
            Err(end) => end,
        };
        exchange.set_tokens(self.tokens.usage());
        end
    }

    fn begin(
        &mut self,
        exchange: &mut Exchange,
        conversation: &mut Conversation,
    ) -> Result<(), TurnEnd> {
        self.initialize(exchange)?;
        self.open_thread(exchange, conversation)?;
        self.start_turn(exchange)
    }

    fn initialize(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd> {
        // Codex takes a host's tools only through its experimental API.
        let params = json!({"clientInfo": identity(), "capabilities": {"experimentalApi": true}});
        self.require(exchange, "initialize", params, SHORT_REQUEST_TIMEOUT)?;

        exchange.notify("initialized", json!({}));
        Ok(())
    }

    fn open_thread(
        &mut self,
        exchange: &mut Exchange,
        conversation: &mut Conversation,
    ) -> Result<(), TurnEnd> {
        let mut params = json!({
            "cwd": self.sandbox.workspace(),
            "model": self.model,
            "approvalPolicy": "on-request",
            "approvalsReviewer": "user",
            "developerInstructions": instructions(conversation.gate(), &self.sandbox),
        });
        let tools = self.responder.declare_tools()?;

        // A thread keeps the tools that it was started with.
        let method = if let Some(wanted) = &conversation.resume {
            params["threadId"] = json!(wanted);
            params["excludeTurns"] = json!(true);
            "thread/resume"
        } else {
            params["dynamicTools"] = tools;
            "thread/start"
        };
        let opened = self.require(exchange, method, params, OPENING_TIMEOUT)?;
        let thread = &opened["thread"];

        let id = thread_id(thread, conversation.resume.as_deref())?;
        self.thread_id = Some(id.to_owned());
        conversation.id = Some(id.to_owned());

        check_environments(&thread["environments"])
    }

    fn start_turn(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd> {
        let network_access = match self.sandbox.facts().network {
            Network::Off => "restricted",
            Network::Host | Network::Allow(_) => "enabled",
        };

        // Under its default policy, Codex would refuse every patch itself.
        let params = json!({
            "threadId": self.thread_id,
            "input": [{"type": "text", "text": exchange.prompt()}],
            "sandboxPolicy": {"type": "externalSandbox", "networkAccess": network_access},
        });
        let started = self.require(exchange, "turn/start", params, OPENING_TIMEOUT)?;

        self.turn_id = Some(started["turn"]["id"].clone());
        Ok(())
    }

    /// Like [`Exchange::require`], but tries again while Codex says that it is overloaded.
    fn require(
        &mut self,
        exchange: &mut Exchange,
        method: &str,
        params: Value,
        timeout: Duration,
    ) -> Result<Value, TurnEnd> {
        for pause_ms in RETRY_PAUSES_MS {
            let error = match exchange.request(self, method, params.clone(), timeout)? {
                Ok(result) => return Ok(result),
                Err(error) => error,
            };
            if error.code() != OVERLOADED {
                let cause = format!("Codex refused {method}: {error}");
                return Err(TurnEnd::failed(FailureKind::Protocol, cause));
            }

            let jitter_ms = (sys::random().unwrap_or(0) % pause_ms) / 2;
            std::thread::sleep(Duration::from_millis(pause_ms + jitter_ms));
        }

        exchange.require(self, method, params, timeout)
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
        notification: Notification,
        params: &Value,
        answer: &mut String,
    ) -> Result<(), TurnEnd> {
        match notification {
            Notification::TurnStarted => self.turn_id = Some(params["turn"]["id"].clone()),
            Notification::TextDelta => {
                let delta = params["delta"].as_str().unwrap_or_default();
                self.latest.extend(answer, &params["itemId"], delta);
            }
            Notification::ItemCompleted => {
                let item = &params["item"];
                if item["type"] == "agentMessage" {
                    let whole = item["text"].as_str().unwrap_or_default();
                    self.latest.complete(answer, &item["id"], whole);
                }
            }
            Notification::TokensUpdated => self.tokens.update(params, self.turn_id.as_ref()),
            Notification::ExecutorDisconnected => {
                let cause = "Codex has lost its executor";
                return Err(TurnEnd::failed(FailureKind::Transport, cause));
            }
            Notification::TurnCompleted => {
                let end = turn_end(&params["turn"]);
                if end == TurnEnd::Completed {
                    self.latest.remove_commentary(answer);
                }
                return Err(end);
            }
        }
        Ok(())
    }
}

impl Driver for CodexDriver {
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
            Some(notification) => self.follow(notification, &message.params, answer),
            None => Ok(()),
        }
    }

    fn cancel(&mut self, peer: &Peer) -> Cancellation {
        let Some(turn_id) = &self.turn_id else {
            return Cancellation::NothingToStop;
        };

        // The answer tells us nothing. It is `turn/completed` that says when Codex has stopped.
        let params = json!({"threadId": self.thread_id, "turnId": turn_id});
        peer.request("turn/interrupt", params, after(REPLY_TIMEOUT));
        Cancellation::Requested
    }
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
