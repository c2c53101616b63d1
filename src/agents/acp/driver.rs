//! Takes an ACP agent through its turns: opens its session, sends prompts, and follows its updates.

use super::editor::Editor;
use super::login::{self, LOGIN_REQUIRED};
use super::modes::{ASKING_MODE, needs_asking_mode};
use super::open_calls::OpenCalls;
use super::orientation::Oriented;
use super::permission;
use super::version::PROTOCOL_VERSION;
use crate::agents::block::text_block;
use crate::agents::exchange::{
    Driver, Exchange, OPENING_TIMEOUT, SHORT_REQUEST_TIMEOUT, raw, refused,
};
use crate::agents::gateway::{Gateway, OpenRequest};
use crate::agents::turn::TurnFacts;
use crate::agents::turn_end::TurnEnd;
use crate::agents::wiring::Opening;
use crate::host::TurnRequest;
use crate::outcome::FailureKind;
use crate::protocol::identity;
use crate::protocol::peer::{Answer, Message, Peer};
use crate::usage::Usage;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(super) struct AcpDriver {
    gateway: Arc<Gateway>,
    calls: Arc<OpenCalls>,
    workspace: PathBuf,
    mcp_servers: Vec<Value>,
    /// If there is one, it opens the sessions.
    editor: Option<Editor>,
    /// The session that we have opened.
    session: Option<String>,
    /// The owner's, until a prompt has carried them.
    instructions: Option<String>,
    oriented: Oriented,
    /// The answer to the turn's prompt.
    result: Option<Answer>,
    /// The session that got the latest prompt. Updates before that replay the past.
    prompted_session: Option<String>,
    /// A tool call or a new message has come since the last text.
    paragraph_has_ended: bool,
    /// The message that the last text belonged to, if the agent said.
    message_id: Option<String>,
}

/// The kinds of `session/update` that matter to us.
enum Update {
    Text,
    NewToolCall,
    ToolCallProgress,
}

impl Update {
    fn kind_of(update: &Value) -> Option<Self> {
        match update["sessionUpdate"].as_str()? {
            "agent_message_chunk" => Some(Self::Text),
            "tool_call" => Some(Self::NewToolCall),
            "tool_call_update" => Some(Self::ToolCallProgress),
            _ => None,
        }
    }
}

/// What we ask of the agent.
impl AcpDriver {
    pub(super) fn new(
        gateway: Arc<Gateway>,
        calls: Arc<OpenCalls>,
        workspace: &Path,
        mcp_servers: Vec<Value>,
        editor: Option<Editor>,
    ) -> Self {
        Self {
            gateway,
            calls,
            workspace: workspace.to_owned(),
            mcp_servers,
            editor,
            session: None,
            instructions: None,
            oriented: Oriented::default(),
            result: None,
            prompted_session: None,
            paragraph_has_ended: false,
            message_id: None,
        }
    }

    /// Returns what the agent offers: its capabilities, and its ways to log in.
    fn initialize(&mut self, exchange: &mut Exchange) -> Result<Value, TurnEnd> {
        // Offering files and terminals would confine nothing: today's agents use their own.
        let params = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": {},
            "clientInfo": identity(),
        });
        let result = exchange.require(self, "initialize", params, SHORT_REQUEST_TIMEOUT)?;

        let version = &result["protocolVersion"];
        if *version != PROTOCOL_VERSION {
            let cause = format!(
                "the agent speaks version {version} of ACP, and we speak {PROTOCOL_VERSION}"
            );
            return Err(TurnEnd::failed(FailureKind::Protocol, cause));
        }
        Ok(result)
    }

    /// Returns the session's id.
    fn open_session(
        &mut self,
        exchange: &mut Exchange,
        opening: &Opening,
        offer: &Value,
    ) -> Result<String, TurnEnd> {
        let mut params = json!({"cwd": self.workspace, "mcpServers": self.mcp_servers});
        if let Some(earlier) = opening.earlier() {
            params["sessionId"] = json!(earlier);
        }
        let opened = match opening {
            Opening::Fork(_) => self.fork(exchange, params, offer)?,
            Opening::Resume(_) => self.resume(exchange, params, offer)?,
            Opening::New | Opening::LeftToEditor(_) => {
                self.open_with_login(exchange, "session/new", params, offer)?
            }
        };

        let session = opening.resumed().or(opened["sessionId"].as_str());
        let Some(session) = session.filter(|id| opening.forked() != Some(id)) else {
            let cause = "the agent gave its session no id of its own";
            return Err(TurnEnd::failed(FailureKind::Protocol, cause));
        };
        let session = session.to_owned();
        exchange.wiring.set_id(&session)?;

        if needs_asking_mode(&opened["modes"]) {
            let params = json!({"sessionId": session, "modeId": ASKING_MODE});
            exchange.require(self, "session/set_mode", params, SHORT_REQUEST_TIMEOUT)?;
        }
        Ok(session)
    }

    fn resume(
        &mut self,
        exchange: &mut Exchange,
        params: Value,
        offer: &Value,
    ) -> Result<Value, TurnEnd> {
        let method = resume_method(&offer["agentCapabilities"])?;
        self.open_with_login(exchange, method, params, offer)
    }

    fn fork(
        &mut self,
        exchange: &mut Exchange,
        params: Value,
        offer: &Value,
    ) -> Result<Value, TurnEnd> {
        let can = |what: &str| offer["agentCapabilities"]["sessionCapabilities"][what].is_object();
        if !can("fork") {
            let cause = "this agent cannot fork a conversation";
            return Err(TurnEnd::failed(FailureKind::Setup, cause));
        }
        if let Ok(copy) = exchange.request(self, "session/fork", params.clone(), OPENING_TIMEOUT)? {
            return Ok(copy);
        }

        // Vibe forks only a session that it has open.
        let original = self.resume(exchange, params.clone(), offer)?;
        let mut copy = exchange.require(self, "session/fork", params.clone(), OPENING_TIMEOUT)?;
        if copy.is_object() && copy["modes"].is_null() {
            copy["modes"] = original["modes"].clone();
        }

        // While it is open here, nobody else can resume it. The copy is good whatever the answer.
        if can("close") {
            let params = json!({"sessionId": params["sessionId"]});
            let _ = exchange.request(self, "session/close", params, SHORT_REQUEST_TIMEOUT)?;
        }
        Ok(copy)
    }

    /// Logs in only if the agent demands it, since a login may replace the credentials that it has.
    fn open_with_login(
        &mut self,
        exchange: &mut Exchange,
        method: &str,
        params: Value,
        offer: &Value,
    ) -> Result<Value, TurnEnd> {
        let demand = match exchange.request(self, method, params.clone(), OPENING_TIMEOUT)? {
            Ok(opened) => return Ok(opened),
            Err(error) if error.code() == LOGIN_REQUIRED => error,
            Err(error) => return Err(refused(method, &error)),
        };

        self.log_in(exchange, offer)
            .and_then(|()| exchange.require(self, method, params, OPENING_TIMEOUT))
            .map_err(|end| login::after_demand(end, demand))
    }

    fn log_in(&mut self, exchange: &mut Exchange, offer: &Value) -> Result<(), TurnEnd> {
        let login = json!({"methodId": login::only_method(&offer["authMethods"])?});
        let answer = exchange.request(self, "authenticate", login, SHORT_REQUEST_TIMEOUT)?;
        answer.map(drop).map_err(login::refused)
    }

    /// The params of `session/prompt`.
    fn prompt_params(&mut self, request: TurnRequest) -> Value {
        if let Some((editor, session)) = self.editor.as_ref().zip(request.conversation.as_ref())
            && editor.begin_turn(session)
        {
            self.instructions = self.gateway.gate().owners_instructions().map(Into::into);
        }

        let mut blocks = Vec::from_iter(self.instructions.take().as_deref().map(text_block));
        match request.blocks {
            Some(given) => blocks.extend(given),
            None => blocks.push(text_block(&request.text)),
        }

        let mut params = Value::Object(request.params);
        if let Some(session) = self.session.clone().or(request.conversation) {
            if let Some(paragraph) = self.gateway.gate().paragraph() {
                self.oriented.add_to(&mut blocks, &session, paragraph);
            }
            params["sessionId"] = json!(session);
        }
        params["prompt"] = Value::Array(blocks);
        params
    }
}

/// What the agent tells us.
impl AcpDriver {
    fn follow_update(&mut self, params: &Value, answer: &mut String) -> Result<(), TurnEnd> {
        let Some(session) = &self.prompted_session else {
            return Ok(());
        };
        let its_session = params["sessionId"].as_str().unwrap_or_default();
        if self
            .editor
            .as_ref()
            .is_some_and(|it| it.is_loading(its_session))
        {
            return Ok(());
        }

        let is_our_session = params["sessionId"] == *session;
        let update = &params["update"];

        // Tool calls are followed in every session, but only our own gives the answer.
        match Update::kind_of(update) {
            Some(Update::Text) if is_our_session => self.add_text(update, answer),
            Some(Update::NewToolCall) => {
                self.paragraph_has_ended = true;
                self.calls.follow(update)?;
            }
            Some(Update::ToolCallProgress) => self.calls.follow(update)?,
            Some(Update::Text) | None => {}
        }
        Ok(())
    }

    fn add_text(&mut self, chunk: &Value, answer: &mut String) {
        if let Some(id) = chunk["messageId"].as_str() {
            let earlier = self.message_id.replace(id.to_owned());
            self.paragraph_has_ended |= earlier.is_some_and(|earlier| earlier != id);
        }

        if self.paragraph_has_ended && !answer.is_empty() {
            answer.push_str("\n\n");
        }
        self.paragraph_has_ended = false;

        let content = &chunk["content"];
        match content["text"].as_str() {
            Some(text) => answer.push_str(text),
            // Such as an image, of which we show only that it was there.
            None => answer.push_str(&format!("[{}]", content["type"])),
        }
    }
}

impl Driver for AcpDriver {
    fn open(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd> {
        let opening = exchange.wiring.settings.opening.clone();
        match opening {
            Opening::New => {
                self.instructions = self.gateway.gate().owners_instructions().map(Into::into)
            }
            // It had the owner's instructions with its first prompt.
            Opening::Resume(_) | Opening::Fork(_) => {}
            Opening::LeftToEditor(_) => return Ok(()),
        }

        let offer = self.initialize(exchange)?;
        self.session = Some(self.open_session(exchange, &opening, &offer)?);
        Ok(())
    }

    fn run_turn(
        &mut self,
        exchange: &mut Exchange,
        request: TurnRequest,
    ) -> Result<TurnEnd, TurnEnd> {
        let params = self.prompt_params(request);
        self.prompted_session = params["sessionId"].as_str().map(str::to_owned);

        // The answer comes only when the turn ends, so only the turn's own limits apply.
        let answer = exchange.request(self, "session/prompt", params, Duration::MAX)?;
        Ok(match self.result.insert(answer) {
            Ok(result) => turn_end(&result["stopReason"]),
            Err(error) => {
                let mut cause = format!("the agent failed: {error}");
                if error.code() == LOGIN_REQUIRED {
                    cause = login::with_advice(&cause);
                }
                TurnEnd::failed(FailureKind::Provider, cause)
            }
        })
    }

    fn hear(
        &mut self,
        peer: &Arc<Peer>,
        message: Message,
        answer: &mut String,
    ) -> Result<(), TurnEnd> {
        match (message.method.as_str(), &message.id) {
            ("session/update", None) => {
                self.follow_update(&message.params, answer)?;
                if let Some(editor) = &self.editor {
                    editor.show(&message);
                }
                Ok(())
            }
            ("session/request_permission", Some(id)) => {
                let request = OpenRequest {
                    id: id.clone(),
                    weight: message.weight,
                };
                permission::answer(&self.gateway, &self.calls, peer, request, message.params)
            }
            _ => {
                peer.decline(message);
                Ok(())
            }
        }
    }

    fn cancel(&mut self, peer: &Peer) {
        self.calls.mark_all_cancelled();
        peer.notify(
            "session/cancel",
            json!({"sessionId": self.prompted_session}),
        );
    }

    fn end_turn(&mut self) -> TurnFacts {
        self.calls.end_all();

        let result = self.result.take();
        let tokens = match &result {
            Some(Ok(result)) => tokens(&result["usage"]),
            _ => Usage::default(),
        };
        TurnFacts {
            tokens,
            raw: result.map(raw),
            answer_start: 0,
        }
    }
}

fn resume_method(capabilities: &Value) -> Result<&'static str, TurnEnd> {
    if capabilities["loadSession"] == true {
        return Ok("session/load");
    }
    if capabilities["sessionCapabilities"]["resume"].is_object() {
        return Ok("session/resume");
    }

    let cause = "this agent cannot resume a conversation";
    Err(TurnEnd::failed(FailureKind::Setup, cause))
}

fn tokens(usage: &Value) -> Usage {
    Usage::of_tokens(
        usage["inputTokens"].as_u64(),
        usage["outputTokens"].as_u64(),
    )
}

fn turn_end(stop_reason: &Value) -> TurnEnd {
    match stop_reason.as_str() {
        Some("end_turn") => TurnEnd::Completed,
        Some(limit @ ("max_tokens" | "max_turn_requests" | "refusal")) => {
            let cause = format!("the agent stopped with {limit}");
            TurnEnd::failed(FailureKind::Limit, cause)
        }
        // This covers `cancelled`. If that was our doing, our own reason takes its place.
        _ => TurnEnd::Unknown(format!("the agent stopped with {stop_reason}")),
    }
}
