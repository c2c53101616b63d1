//! Drives `codex app-server`. Codex stays outside with its credentials; its executor runs inside.

use super::codex_home::{CodexHome, ENVIRONMENT};
use super::executor::Executor;
use super::prompt::{Agent, Driver, Prompt, TurnEnd};
use crate::action::{FileAccess, Via};
use crate::call::{Call, after};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::outcome::FailureKind;
use crate::plan::REPLY_TIMEOUT;
use crate::process::{Program, Runner};
use crate::protocol::peer::{Message, Peer};
use crate::sandbox::{LocalHandle, Network};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

const HELLO_TIME: Duration = Duration::from_secs(60);
const THREAD_TIME: Duration = Duration::from_secs(1200);
const OVERLOADED: i64 = -32001;
const MAX_INSTRUCTIONS: u64 = 64 << 10;

pub(crate) struct Options {
    /// Resolved already.
    pub(crate) program: Program,
    pub(crate) home: CodexHome,
    pub(crate) model: Option<String>,
    pub(crate) overrides: Vec<std::ffi::OsString>,
}

#[derive(Default)]
struct Codex {
    thread: Option<String>,
    turn: Option<Value>,
    /// From Codex's `namespace.name` to ours.
    tools: HashMap<String, String>,
    /// Where in the text the latest message begins, and that message's id while it is still coming.
    latest: (usize, Option<Value>),
}

pub(crate) fn run(host: &Host, prompt: &mut Prompt, options: Options) -> Result<TurnEnd> {
    let sandbox = host
        .gate()
        .local()
        .ok_or_else(|| Error::invalid("codex needs a local sandbox"))?;
    let Options {
        mut program,
        home,
        model,
        overrides,
    } = options;
    sandbox.secure(&mut program)?;
    let executor = Executor::start(host, sandbox, &program.argv[0], prompt)?;
    // A trusted project's `.codex/config.toml` can name commands that Codex would run on the host.
    let distrust = format!(
        "projects={{{}={{trust_level=\"untrusted\"}}}}",
        json!(sandbox.workspace())
    );
    let settings = overrides
        .into_iter()
        .chain([distrust.into()])
        .flat_map(|setting| ["-c".into(), setting]);
    let databases = std::env::var_os("CODEX_SQLITE_HOME").unwrap_or(home.users.into());
    let program = program
        .args(["app-server"])
        .args(settings)
        .current_dir("/")
        .env("CODEX_HOME", home.ours)
        .env("CODEX_SQLITE_HOME", databases);
    let program = program
        .env(
            "AGENT_SOCKET_SHIM",
            format!("/proc/{}/exe", std::process::id()),
        )
        .env("AGENT_SOCKET_EXECUTOR", executor.path());

    let runner = Runner::unconfined()?;
    let agent = prompt.start(&runner, &program.job())?;
    let end = Codex::default()
        .converse(prompt, &agent, sandbox, model)
        .unwrap_or_else(|end| end);
    let end = prompt.dismiss(agent, end);
    runner.close().map(|()| end)
}

impl Codex {
    fn converse(
        &mut self,
        prompt: &mut Prompt,
        agent: &Agent,
        sandbox: &LocalHandle,
        model: Option<String>,
    ) -> Result<TurnEnd, TurnEnd> {
        self.demand(
            prompt,
            agent,
            "initialize",
            json!({"clientInfo": crate::protocol::identity(), "capabilities": {"experimentalApi": true}}),
            HELLO_TIME,
        )?;
        agent.peer.notify("initialized", json!({}));

        let mut params = json!({
            "cwd": sandbox.workspace(), "model": model, "approvalPolicy": "on-request", "approvalsReviewer": "user",
            "developerInstructions": instructions(prompt, sandbox),
        });
        let tools = self.declare_tools(prompt)?;
        let method = if let Some(thread) = &prompt.resume {
            (params["threadId"], params["excludeTurns"]) = (json!(thread), json!(true));
            "thread/resume"
        } else {
            params["dynamicTools"] = tools;
            "thread/start"
        };
        let opened = self.demand(prompt, agent, method, params, THREAD_TIME)?;
        let thread = opened["thread"]["id"]
            .as_str()
            .filter(|id| prompt.resume.as_ref().is_none_or(|wanted| wanted == id));
        let thread = thread.ok_or_else(|| {
            TurnEnd::Failed(
                FailureKind::Protocol,
                "Codex did not open the conversation that was asked for".into(),
            )
        })?;
        (self.thread, prompt.conversation) = (Some(thread.into()), Some(thread.into()));
        let environments = &opened["thread"]["environments"];
        if !matches!(environments.as_array().map(Vec::as_slice), Some([only]) if only["environmentId"] == ENVIRONMENT)
        {
            return Err(TurnEnd::Failed(
                FailureKind::Setup,
                format!(
                    "Codex could run commands outside the sandbox: its environments are {environments}"
                ),
            ));
        }

        let network = if sandbox.facts().network == Network::Off {
            "restricted"
        } else {
            "enabled"
        };
        let policy = json!({"type": "externalSandbox", "networkAccess": network});
        let params = json!({"threadId": thread, "input": [{"type": "text", "text": prompt.task}], "sandboxPolicy": policy});
        self.turn = Some(
            self.demand(prompt, agent, "turn/start", params, THREAD_TIME)?["turn"]["id"].clone(),
        );
        prompt
            .wait(
                agent,
                self,
                &crossbeam_channel::never(),
                after(Duration::MAX),
            )
            .map(|_| TurnEnd::Unknown("the turn did not end".into()))
    }

    /// Tries again while Codex says that it is overloaded.
    fn demand(
        &mut self,
        prompt: &mut Prompt,
        agent: &Agent,
        method: &str,
        params: Value,
        patience: Duration,
    ) -> Result<Value, TurnEnd> {
        for pause in [100, 200, 400, 800] {
            match prompt.ask(agent, self, method, params.clone(), patience)? {
                Err(error) if error.code() == OVERLOADED => std::thread::sleep(
                    Duration::from_millis(pause + crate::sys::random().unwrap_or(0) % pause / 2),
                ),
                answer => {
                    return answer.map_err(|error| {
                        TurnEnd::Failed(
                            FailureKind::Protocol,
                            format!("Codex refused {method}: {error}"),
                        )
                    });
                }
            }
        }
        prompt.demand(agent, self, method, params, patience)
    }

    fn declare_tools(&mut self, prompt: &Prompt) -> Result<Value> {
        let mut namespaces = BTreeMap::<_, Vec<_>>::new();
        for (full_name, tool) in prompt.gateway.tools(crate::Tool::full_name)? {
            let (namespace, name) = full_name.split_once('.').unwrap_or_default();
            let declaration = json!({"type": "function", "name": name, "description": tool.description, "inputSchema": tool.input_schema});
            namespaces
                .entry(namespace.to_owned())
                .or_default()
                .push(declaration);
            self.tools.insert(full_name, tool.full_name());
        }
        Ok(namespaces
            .into_iter()
            .map(|(name, tools)| json!({"type": "namespace", "name": name, "description": "", "tools": tools}))
            .collect())
    }

    fn answer(
        &self,
        prompt: &Prompt,
        peer: &Arc<Peer>,
        id: Value,
        Message {
            method,
            params,
            weight,
            ..
        }: Message,
    ) {
        let is_ours = params["environmentId"]
            .as_str()
            .is_none_or(|environment| environment == ENVIRONMENT);
        let answer = match method.as_str() {
            "item/tool/call" => {
                let name = format!(
                    "{}.{}",
                    params["namespace"].as_str().unwrap_or("client"),
                    params["tool"].as_str().unwrap_or_default()
                );
                let name = self.tools.get(&name).cloned().unwrap_or(name);
                return prompt.gateway.serve(peer, (id, weight), move |gateway| {
                    let result = gateway.call_tool(name, &params["arguments"], None);
                    let (success, text) = (result.is_ok(), result.unwrap_or_else(|error| error));
                    Some(Ok(json!({"success": success, "contentItems": [{"type": "inputText", "text": text}]})))
                });
            }
            // The work itself reaches the rules and approvals next, on its way to the executor.
            "item/commandExecution/requestApproval" | "item/fileChange/requestApproval" => {
                json!({"decision": if is_ours { "accept" } else { "decline" }})
            }
            "item/permissions/requestApproval" => json!({"permissions": {}}),
            "item/tool/requestUserInput" => json!({"answers": {}}),
            "mcpServer/elicitation/request" => json!({"action": "decline"}),
            _ => {
                return peer.decline(Message {
                    id: Some(id),
                    method,
                    params,
                    weight,
                });
            }
        };
        peer.reply(id, Ok(answer));
    }

    /// Adds to the message `id`, or with `whole` replaces it.
    fn say(&mut self, text: &mut String, id: &Value, more: &str, whole: bool) {
        if self.latest.1.as_ref() != Some(id) {
            text.push_str(if text.is_empty() { "" } else { "\n\n" });
            self.latest = (text.len(), Some(id.clone()));
        }
        if whole {
            text.truncate(self.latest.0);
            self.latest.1 = None;
        }
        text.push_str(more);
    }
}

impl Driver for Codex {
    fn hear(
        &mut self,
        prompt: &mut Prompt,
        peer: &Arc<Peer>,
        mut message: Message,
    ) -> Result<(), TurnEnd> {
        if let Some(id) = message.id.take() {
            self.answer(prompt, peer, id, message);
            return Ok(());
        }
        let params = &message.params;
        let (item, text) = (&params["item"], &mut prompt.text);
        match message.method.as_str() {
            // Subagents speak on the same connection.
            _ if self.thread.is_none() || params["threadId"].as_str() != self.thread.as_deref() => {
            }
            "turn/started" => self.turn = Some(params["turn"]["id"].clone()),
            "item/agentMessage/delta" => self.say(
                text,
                &params["itemId"],
                params["delta"].as_str().unwrap_or_default(),
                false,
            ),
            "item/completed" if item["type"] == "agentMessage" => self.say(
                text,
                &item["id"],
                item["text"].as_str().unwrap_or_default(),
                true,
            ),
            "thread/environment/disconnected" => {
                return Err(TurnEnd::Failed(
                    FailureKind::Transport,
                    "Codex has lost its executor".into(),
                ));
            }
            "turn/completed" => {
                let end = ending(&params["turn"]);
                // The last message is the answer, and those before it were commentary.
                if matches!(end, TurnEnd::Completed) {
                    text.drain(..self.latest.0);
                }
                return Err(end);
            }
            _ => {}
        }
        Ok(())
    }

    fn cancel(&mut self, peer: &Peer) -> bool {
        self.turn
            .as_ref()
            .map(|turn| {
                peer.request(
                    "turn/interrupt",
                    json!({"threadId": self.thread, "turnId": turn}),
                    after(REPLY_TIMEOUT),
                )
            })
            .is_some()
    }
}

fn ending(turn: &Value) -> TurnEnd {
    let (error, status) = (&turn["error"], &turn["status"]);
    let info = error["codexErrorInfo"].to_string();
    let is_limit = ["Exceeded", "serverOverloaded", ":429"]
        .iter()
        .any(|sign| info.contains(sign));
    match status.as_str() {
        Some("completed") => TurnEnd::Completed,
        Some("failed") => TurnEnd::Failed(
            if is_limit {
                FailureKind::ProviderLimit
            } else {
                FailureKind::Provider
            },
            error["message"]
                .as_str()
                .unwrap_or("the turn failed")
                .into(),
        ),
        _ => TurnEnd::Unknown(format!("the turn ended as {status}")),
    }
}

/// The owner's instructions and the workspace's, which Codex leaves unread in a project that it distrusts.
fn instructions(prompt: &Prompt, sandbox: &LocalHandle) -> Option<String> {
    let gate = &prompt.gateway.gate;
    let read = |name| {
        let (path, mut text) = (sandbox.workspace().join(name), Vec::new());
        sandbox.open(&path, &Call::within(REPLY_TIMEOUT)).ok()?;
        let action = crate::Action {
            counted: false,
            ..crate::Action::on_file(FileAccess::Read, Via::ReadFile, &path)
        };
        let file = gate
            .read_file(
                crate::host::CallRequest::new(action, crate::host::Lane::Short, HELLO_TIME)
                    .into_routine(),
                path,
                MAX_INSTRUCTIONS,
            )
            .ok()??;
        file.into_reader()
            .take(MAX_INSTRUCTIONS)
            .read_to_end(&mut text)
            .ok()?;
        Some(String::from_utf8_lossy(&text).into_owned())
    };
    let texts: Vec<_> = gate
        .instructions()
        .map(str::to_owned)
        .into_iter()
        .chain(
            ["AGENTS.override.md", "AGENTS.md"]
                .into_iter()
                .find_map(read),
        )
        .collect();
    (!texts.is_empty()).then(|| texts.join("\n\n"))
}
