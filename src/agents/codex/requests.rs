//! Answers what Codex asks of us: calls of the owner's tools, and questions meant for a user.

use super::home::ENVIRONMENT;
use super::tool_names::codex_name;
use crate::agents::gateway::{Gateway, NamedTool, OpenRequest};
use crate::error::Result;
use crate::protocol::peer::{Message, Peer};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// The namespace of a tool that is called without one.
const DEFAULT_NAMESPACE: &str = "client";

pub(super) struct Responder {
    gateway: Arc<Gateway>,
    /// From Codex's `namespace.name` to ours.
    tool_names: HashMap<String, String>,
}

/// The requests that we serve.
enum Request {
    ToolCall,
    /// May it run a command, or change a file?
    Approval,
    /// May it have more rights than its policy gives?
    Permissions,
    /// The model has a question for the user.
    UserInput,
    /// An MCP server has a question for the user.
    Elicitation,
}

impl Request {
    fn named(method: &str) -> Option<Self> {
        match method {
            "item/tool/call" => Some(Self::ToolCall),
            "item/commandExecution/requestApproval" => Some(Self::Approval),
            "item/fileChange/requestApproval" => Some(Self::Approval),
            "item/permissions/requestApproval" => Some(Self::Permissions),
            "item/tool/requestUserInput" => Some(Self::UserInput),
            "mcpServer/elicitation/request" => Some(Self::Elicitation),
            _ => None,
        }
    }
}

impl Responder {
    pub(super) fn new(gateway: Arc<Gateway>) -> Self {
        Self {
            gateway,
            tool_names: HashMap::new(),
        }
    }

    /// Describes the owner's tools for `thread/start`, and notes the names that they have there.
    pub(super) fn declare_tools(&mut self) -> Result<Value> {
        let mut namespaces: BTreeMap<String, Vec<Value>> = BTreeMap::new();

        for NamedTool { name, tool } in self.gateway.name_tools(codex_name)? {
            let (namespace, short_name) = name.split_once('.').unwrap_or_default();
            let members = namespaces.entry(namespace.to_owned()).or_default();
            members.push(json!({
                "type": "function",
                "name": short_name,
                "description": tool.description,
                "inputSchema": tool.input_schema,
            }));

            self.tool_names.insert(name, tool.full_name());
        }

        let mut declarations = Vec::new();
        for (name, tools) in namespaces {
            declarations.push(json!({
                "type": "namespace",
                "name": name,
                "description": "",
                "tools": tools,
            }));
        }
        Ok(Value::Array(declarations))
    }

    /// Every request gets an answer, since Codex would wait for it for ever.
    pub(super) fn answer(&self, peer: &Arc<Peer>, id: Value, message: Message) {
        match Request::named(&message.method) {
            Some(Request::ToolCall) => self.call_tool(peer, id, message),
            Some(Request::Approval) => peer.reply(id, Ok(approval(&message.params))),
            Some(Request::Permissions) => peer.reply(id, Ok(json!({"permissions": {}}))),
            Some(Request::UserInput) => peer.reply(id, Ok(json!({"answers": {}}))),
            Some(Request::Elicitation) => peer.reply(id, Ok(json!({"action": "decline"}))),
            None => peer.decline(message),
        }
    }

    fn call_tool(&self, peer: &Arc<Peer>, id: Value, message: Message) {
        let Message { params, weight, .. } = message;
        let request = OpenRequest { id, weight };
        let name = self.our_name_for(&params);

        let scope = self.gateway.scope();
        self.gateway.serve(peer, request, move || {
            let reply = scope.call_tool(name, &params["arguments"], scope.hangup());
            Some(Ok(json!({
                "success": !reply.is_error,
                "contentItems": [{"type": "inputText", "text": reply.text}],
            })))
        });
    }

    /// A name that we never declared stays as it is, for the gate to journal and refuse.
    fn our_name_for(&self, call: &Value) -> String {
        let namespace = call["namespace"].as_str().unwrap_or(DEFAULT_NAMESPACE);
        let tool = call["tool"].as_str().unwrap_or_default();
        let name = format!("{namespace}.{tool}");

        self.tool_names.get(&name).cloned().unwrap_or(name)
    }
}

/// Accepts any work that is bound for our executor. It reaches the rules and the owner's approvals
/// next, on its way there.
fn approval(params: &Value) -> Value {
    match params["environmentId"].as_str() {
        None | Some(ENVIRONMENT) => json!({"decision": "accept"}),
        Some(_) => json!({"decision": "decline"}),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_is_approved_only_for_our_executor() {
        let elsewhere = approval(&json!({"environmentId": "local"}));
        let ours = approval(&json!({"environmentId": "agent-socket"}));

        assert_eq!(elsewhere["decision"], "decline");
        assert_eq!(ours["decision"], "accept");
    }
}
