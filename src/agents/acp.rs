//! Drives an agent that speaks the Agent Client Protocol, version 1, and runs wholly in the sandbox.

use super::gateway::Gateway;
use super::mcp_server;
use super::prompt::{Agent, Driver, Prompt, TurnEnd};
use crate::action::{Action, ActionKind};
use crate::action::{FileAccess, Via};
use crate::error::Context;
use crate::error::{Error, Result};
use crate::host::{AdmittedCall, Host};
use crate::journal::Record;
use crate::net::bridge::{Bridge, Loopback};
use crate::outcome::FailureKind;
use crate::outcome::{CallEnd, CallError, CallOutcome};
use crate::plan::Job;
use crate::process::Program;
use crate::protocol::peer::{Message, Peer};
use crate::sandbox::{LocalHandle, Network};
use crate::shell::quote;
use crate::stream::Acceptor;
use crate::sys::lock;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

const VERSION: u64 = 1;
const HELLO_TIME: Duration = Duration::from_secs(60);
const SESSION_TIME: Duration = Duration::from_secs(1200);
const MAX_OPEN_CALLS: usize = 1024;

/// What the agent has told of one of its tool calls so far.
#[derive(Default)]
struct ToolCall {
    kind: String,
    title: String,
    command: Option<String>,
    paths: Vec<String>,
    /// What it has been given leave for.
    passages: Vec<AdmittedCall>,
    asked: bool,
}

struct Acp {
    workspace: PathBuf,
    /// Set while the prompt runs. Updates before that replay the past.
    session: Option<String>,
    calls: Arc<Mutex<HashMap<String, ToolCall>>>,
    /// The owner's tools, by their MCP names.
    tools: Vec<String>,
    /// A tool call has come since the last text, so the next text is a new paragraph.
    paused: bool,
}

pub(crate) fn run(
    host: &Host,
    prompt: &mut Prompt,
    agent: &Program,
    shim: &Path,
) -> Result<TurnEnd> {
    let sandbox = host
        .gate()
        .local()
        .ok_or_else(|| Error::invalid("acp needs a local sandbox"))?;
    let server = mcp_server::Server::start(sandbox, prompt)?;
    let servers = Vec::from_iter((!server.tools.is_empty()).then(|| {
        json!({"name": mcp_server::NAME, "command": shim.to_string_lossy(), "args": [super::shim::SUBCOMMAND, server.path.to_string_lossy()], "env": []})
    }));
    let agent = prompt.start(
        sandbox.runner(),
        &Job::exec(sandbox.workspace(), agent.argv.clone(), sandbox.env()),
    )?;
    let mut acp = Acp {
        workspace: sandbox.workspace().into(),
        session: None,
        calls: Arc::default(),
        tools: server.tools.clone(),
        paused: false,
    };
    let end = acp
        .converse(prompt, &agent, servers)
        .unwrap_or_else(|end| end);
    let end = prompt.dismiss(agent, end);
    lock(&acp.calls).clear();
    Ok(end)
}

impl Acp {
    fn converse(
        &mut self,
        prompt: &mut Prompt,
        agent: &Agent,
        servers: Vec<Value>,
    ) -> Result<TurnEnd, TurnEnd> {
        // Offering files and terminals would confine nothing: today's agents use their own.
        let hello = prompt.demand(
            agent,
            self,
            "initialize",
            json!({"protocolVersion": VERSION, "clientCapabilities": {}, "clientInfo": crate::protocol::identity()}),
            HELLO_TIME,
        )?;
        if hello["protocolVersion"] != VERSION {
            return Err(TurnEnd::Failed(
                FailureKind::Protocol,
                format!(
                    "the agent speaks version {} of ACP, and we speak {VERSION}",
                    hello["protocolVersion"]
                ),
            ));
        }
        let (mut params, can) = (
            json!({"cwd": self.workspace, "mcpServers": servers}),
            &hello["agentCapabilities"],
        );
        let method = match &prompt.resume {
            None => "session/new",
            Some(_) if can["loadSession"] == true => "session/load",
            Some(_) if can["sessionCapabilities"]["resume"].is_object() => "session/resume",
            Some(_) => {
                return Err(TurnEnd::Failed(
                    FailureKind::Setup,
                    "this agent cannot resume a conversation".into(),
                ));
            }
        };
        prompt
            .resume
            .iter()
            .for_each(|session| params["sessionId"] = json!(session));
        let opened = prompt.demand(agent, self, method, params, SESSION_TIME)?;
        let session = prompt
            .resume
            .as_deref()
            .or(opened["sessionId"].as_str())
            .map(str::to_owned);
        let session = session.ok_or_else(|| {
            TurnEnd::Failed(
                FailureKind::Protocol,
                "the agent gave its session no id".into(),
            )
        })?;
        prompt.conversation = Some(session.clone());
        // In this mode, Vibe's default, edits would never be put to the rules.
        let modes = &opened["modes"];
        if modes["currentModeId"] == "accept-edits"
            && modes["availableModes"]
                .as_array()
                .is_some_and(|modes| modes.iter().any(|mode| mode["id"] == "ask"))
        {
            prompt.demand(
                agent,
                self,
                "session/set_mode",
                json!({"sessionId": session, "modeId": "ask"}),
                HELLO_TIME,
            )?;
        }

        let texts = prompt
            .gateway
            .gate
            .instructions()
            .into_iter()
            .filter(|_| prompt.resume.is_none())
            .chain([prompt.task.as_str()]);
        let params = json!({"sessionId": session, "prompt": texts.map(|text| json!({"type": "text", "text": text})).collect::<Vec<_>>()});
        self.session = Some(session);
        let answer = prompt.ask(agent, self, "session/prompt", params, Duration::MAX)?;
        let reason = answer
            .map_err(|error| {
                TurnEnd::Failed(FailureKind::Provider, format!("the agent failed: {error}"))
            })?
            .get("stopReason")
            .cloned()
            .unwrap_or_default();
        Ok(match reason.as_str() {
            Some("end_turn") => TurnEnd::Completed,
            Some(limit @ ("max_tokens" | "max_turn_requests" | "refusal")) => TurnEnd::Failed(
                FailureKind::Limit,
                format!("the agent stopped with {limit}"),
            ),
            _ => TurnEnd::Unknown(format!("the agent stopped with {reason}")),
        })
    }

    /// Takes in a part of a tool call's description, and journals its end.
    fn learn(&self, gateway: &Gateway, update: &Value) -> Result<String, TurnEnd> {
        let (id, mut calls) = (
            format!("{:.200}", update["toolCallId"].as_str().unwrap_or_default()),
            lock(&self.calls),
        );
        if calls.len() > MAX_OPEN_CALLS {
            return Err(TurnEnd::Failed(
                FailureKind::Protocol,
                format!("the agent has more than {MAX_OPEN_CALLS} tool calls open"),
            ));
        }
        let call = calls.entry(id.clone()).or_default();
        call.merge(update);
        if let Some(status @ ("completed" | "failed")) = update["status"].as_str() {
            let outcome = if status == "completed" {
                CallOutcome::Ok
            } else {
                CallOutcome::Failed
            };
            call.passages
                .iter_mut()
                .for_each(|passage| passage.end = CallEnd::new(outcome, None));
            for action in call
                .actions(&self.workspace, &self.tools)
                .into_iter()
                .filter(|_| !call.asked)
            {
                gateway.gate.record(&Record::Observed {
                    op: action.kind,
                    target: &action.target,
                    outcome,
                });
            }
            calls.remove(&id);
        }
        Ok(id)
    }

    fn ask_permission(
        &self,
        gateway: &Arc<Gateway>,
        peer: &Arc<Peer>,
        request: (Value, usize),
        params: Value,
    ) -> Result<(), TurnEnd> {
        let (id, calls) = (
            self.learn(gateway, &params["toolCall"])?,
            self.calls.clone(),
        );
        let actions = {
            let mut calls = lock(&calls);
            let call = calls.entry(id.clone()).or_default();
            call.asked = true;
            // An agent may ask twice about one thing.
            let is_new = |action: &Action| {
                !call.passages.iter().any(|given| {
                    (given.action.kind, &given.action.target) == (action.kind, &action.target)
                })
            };
            call.actions(&self.workspace, &self.tools)
                .into_iter()
                .filter(is_new)
                .collect::<Vec<_>>()
        };
        gateway.serve(peer, request, move |gateway| {
            // "Always" would let later calls past the rules, so it is never chosen.
            let wanted = match actions
                .into_iter()
                .map(|action| gateway.admit(action))
                .collect::<Result<Vec<_>, _>>()
            {
                Ok(passages) => {
                    (
                        lock(&calls)
                            .get_mut(&id)
                            .map(|call| call.passages.extend(passages)),
                        "allow_once",
                    )
                        .1
                }
                Err(CallError::Denied(_)) => "reject_once",
                Err(_) => "nothing",
            };
            let outcome = match params["options"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|option| option["kind"] == wanted)
            {
                Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
                None => json!({"outcome": "cancelled"}),
            };
            Some(Ok(json!({"outcome": outcome})))
        });
        Ok(())
    }
}

impl Driver for Acp {
    fn hear(
        &mut self,
        prompt: &mut Prompt,
        peer: &Arc<Peer>,
        message: Message,
    ) -> Result<(), TurnEnd> {
        let update = &message.params["update"];
        match (
            message.method.as_str(),
            &message.id,
            update["sessionUpdate"].as_str(),
        ) {
            ("session/request_permission", Some(id), _) => self.ask_permission(
                &prompt.gateway,
                peer,
                (id.clone(), message.weight),
                message.params,
            )?,
            ("session/update", None, _) if self.session.is_none() => {}
            ("session/update", None, Some("agent_message_chunk"))
                if message.params["sessionId"].as_str() == self.session.as_deref() =>
            {
                if std::mem::take(&mut self.paused) && !prompt.text.is_empty() {
                    prompt.text.push_str("\n\n");
                }
                let content = &update["content"];
                prompt.text.push_str(
                    &content["text"]
                        .as_str()
                        .map_or_else(|| format!("[{}]", content["type"]), str::to_owned),
                );
            }
            ("session/update", None, Some(kind @ ("tool_call" | "tool_call_update"))) => {
                self.paused |= kind == "tool_call";
                self.learn(&prompt.gateway, update)?;
            }
            _ => peer.decline(message),
        }
        Ok(())
    }

    fn cancel(&mut self, peer: &Peer) -> bool {
        lock(&self.calls)
            .values_mut()
            .flat_map(|call| &mut call.passages)
            .for_each(|passage| passage.end.outcome = CallOutcome::Cancelled);
        self.session
            .as_ref()
            .map(|session| peer.notify("session/cancel", json!({"sessionId": session})))
            .is_some()
    }
}

impl ToolCall {
    fn merge(&mut self, update: &Value) {
        // What is too long to keep is left out, which makes the call one that cannot be told.
        let text = |value: &Value| {
            value
                .as_str()
                .filter(|text| text.len() <= 256 << 10)
                .map(str::to_owned)
        };
        let (input, locations) = (
            &update["rawInput"],
            update["locations"].as_array().into_iter().flatten(),
        );
        self.kind = text(&update["kind"]).unwrap_or(std::mem::take(&mut self.kind));
        self.title = text(&update["title"]).unwrap_or(std::mem::take(&mut self.title));
        if let Some(command) = input.get("command") {
            let words = command.as_array().map(|words| {
                words
                    .iter()
                    .filter_map(Value::as_str)
                    .map(quote)
                    .collect::<Vec<_>>()
                    .join(" ")
            });
            self.command = text(&words.map_or_else(|| command.clone(), Value::from));
        }
        let mut paths: Vec<_> = locations.filter_map(|place| text(&place["path"])).collect();
        if paths.is_empty() {
            paths.extend(
                ["path", "filePath", "filepath", "file_path"]
                    .iter()
                    .find_map(|key| text(&input[key])),
            );
        }
        if !paths.is_empty() {
            self.paths = if paths.iter().map(String::len).sum::<usize>() <= 256 << 10 {
                paths
            } else {
                Vec::new()
            };
        }
    }

    /// Nothing for one of the owner's tools, which passes the gate when it is called.
    fn actions(&self, workspace: &Path, tools: &[String]) -> Vec<Action> {
        let names_ours = |tool: &String| {
            self.title.strip_suffix(tool).is_some_and(|server| {
                server
                    .trim_matches(['_', '.'])
                    .trim_start_matches("mcp")
                    .trim_start_matches('_')
                    == mcp_server::NAME
            })
        };
        let kind = self.kind.as_str();
        if matches!(kind, "other" | "") && tools.iter().any(names_ours) {
            return Vec::new();
        }
        // The location of a command is only its folder. Of a kind that is not known, a path may be written.
        let paths = self.paths.iter().filter(|_| kind != "execute");
        let mut actions: Vec<_> = paths
            .map(|path| {
                Action::on_file(
                    if matches!(kind, "read" | "search") {
                        FileAccess::Read
                    } else {
                        FileAccess::Write
                    },
                    Via::Permission,
                    &workspace.join(path),
                )
            })
            .collect();
        actions.extend(match (kind, &self.command) {
            ("read" | "search" | "edit" | "delete" | "move", _) if !actions.is_empty() => None,
            (_, Some(command)) => Some(Action::new(ActionKind::Shell, Via::Permission, command)),
            ("other" | "fetch" | "think" | "search" | "switch_mode", _) => Some(Action::new(
                ActionKind::Tool,
                Via::Permission,
                format!("agent.{}", self.title),
            )),
            _ => Some(Action::new(
                ActionKind::Unknown,
                Via::Permission,
                format!("{kind} {}", self.title),
            )),
        });
        actions
    }
}

/// Opens the model bridge's port in the sandbox.
pub(crate) fn start_bridge(mut bridge: Bridge, sandbox: &LocalHandle) -> Result<Acceptor> {
    if sandbox.env().values().any(|value| *value == *bridge.key) {
        return Err(Error::invalid(
            "\"env\" or \"passEnv\" would put the key into the sandbox",
        ));
    }
    sandbox.secure(&mut bridge.curl)?;
    let listener = sandbox
        .listen(bridge.port)
        .context(format_args!("cannot listen on port {}", bridge.port))?;
    let loopback = if sandbox.facts().network == Network::Host {
        Loopback::Shared
    } else {
        Loopback::Private
    };
    bridge.start(listener, loopback)
}
