//! How an agent's requests reach the gate: each on a thread of its own, and all cancelled together.

use super::activity::Activity;
use crate::action::{Action, ActionKind, Via};
use crate::error::{Error, Result};
use crate::host::{AdmittedCall, CallRequest, Gate, Lane};
use crate::outcome::{CallEnd, CallError};
use crate::protocol::peer::{Answer, Peer};
use crate::protocol::{BROKEN, RpcError};
use crate::stream::Quota;
use crate::sys;
use crate::tools::Tool;
use serde_json::Value;
use std::io::PipeReader;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Instant;

/// The memory that open requests may hold between them.
const MAX_TOTAL_WEIGHT: usize = 256 << 20;
/// Each request counts as this much at least, for its thread.
const MIN_WEIGHT: usize = 1 << 20;
/// Codex refuses a longer name.
const MAX_TOOL_NAME_CHARS: usize = 128;

pub(super) struct Gateway {
    gate: Gate,
    /// Closes when the turn is over, or is being stopped.
    turn_hangup: Arc<PipeReader>,
    pub(super) activity: Arc<Activity>,
    memory: Arc<Quota>,
}

/// A request of the agent's that we still have to answer.
pub(super) struct OpenRequest {
    pub(super) id: Value,
    /// About how much memory it holds.
    pub(super) weight: usize,
}

/// One of the owner's tools, with the name that an agent knows it by.
pub(super) struct NamedTool<'a> {
    pub(super) name: String,
    pub(super) tool: &'a Tool,
}

/// A tool's output or its failure, as the model reads it.
pub(super) struct ToolText {
    pub(super) text: String,
    pub(super) is_error: bool,
}

impl Gateway {
    pub(super) fn new(gate: Gate, turn_hangup: Arc<PipeReader>, activity: Arc<Activity>) -> Self {
        Self {
            gate,
            turn_hangup,
            activity,
            memory: Quota::new(MAX_TOTAL_WEIGHT),
        }
    }

    pub(super) fn gate(&self) -> &Gate {
        &self.gate
    }

    /// Closes when the turn is over, or is being stopped.
    pub(super) fn turn_hangup(&self) -> BorrowedFd<'_> {
        self.turn_hangup.as_fd()
    }

    /// Answers a request off the calling thread. It goes unanswered only if `work` gives `None`.
    pub(super) fn serve(
        self: &Arc<Self>,
        peer: &Arc<Peer>,
        request: OpenRequest,
        work: impl FnOnce(&Self) -> Option<Answer> + Send + 'static,
    ) {
        let weight = request.weight.max(MIN_WEIGHT);
        let Some(share) = self.memory.take(weight, Instant::now()) else {
            refuse_as_too_many(peer, request);
            return;
        };

        let gateway = self.clone();
        let requester = peer.clone();
        let id = request.id.clone();
        let started = sys::thread("request", move || {
            let _held_until_answered = share;
            if let Some(answer) = work(&gateway) {
                requester.reply(id, answer);
            }
        });

        if started.is_err() {
            refuse_as_too_many(peer, request);
        }
    }

    /// For work that the agent's own program does if it may. One refusal refuses all of it.
    pub(super) fn admit_all(&self, actions: Vec<Action>) -> Result<Vec<AdmittedCall>, CallError> {
        let _at_work = self.activity.begin();

        // The guards are renewed with each action. Work that needs none must not go without that.
        if actions.is_empty() {
            self.gate.renew_guards()?;
        }

        let mut admitted = Vec::new();
        for action in actions {
            match self.admit(action) {
                Ok(call) => admitted.push(call),
                Err(error) => {
                    end_unrun(admitted, &error);
                    return Err(error);
                }
            }
        }
        Ok(admitted)
    }

    fn admit(&self, action: Action) -> Result<AdmittedCall, CallError> {
        let request = CallRequest {
            hangup: Some(self.turn_hangup()),
            ..CallRequest::new(action, Lane::Long, self.gate.limits().command)
        };
        let call = self.gate.admit(request)?;
        call.started()
    }

    /// Calls the tool with this `namespace.name`. The closing of `hangup` cancels the call.
    pub(super) fn call_tool(&self, name: String, input: &Value, hangup: BorrowedFd) -> ToolText {
        let _at_work = self.activity.begin();

        let input = match input {
            Value::Null => "{}".to_owned(),
            given => given.to_string(),
        };
        let bytes_in = input.len();
        let action = Action {
            input: Some(input),
            ..Action::by_route(ActionKind::Tool, Via::ToolsCall, name)
        };
        let request = CallRequest {
            hangup: Some(hangup),
            bytes_in,
            ..CallRequest::new(action, Lane::Tool, self.gate.limits().tool)
        };

        let reply = match self.gate.call_tool(request) {
            Ok(reply) => reply,
            Err(error) => return ToolText::error(error.to_string()),
        };
        match reply.result {
            Ok(Value::String(text)) => ToolText::output(text),
            Ok(output) => ToolText::output(output.to_string()),
            Err(error) => ToolText::error(error.to_json().to_string()),
        }
    }

    /// Each tool with the name that `name_of` gives it for this agent. A collision is refused.
    pub(super) fn name_tools(
        &self,
        name_of: impl Fn(&Tool) -> String,
    ) -> Result<Vec<NamedTool<'_>>> {
        let mut named: Vec<NamedTool> = Vec::new();

        for tool in self.gate.tools() {
            let name = acceptable_name(&name_of(tool));
            if let Some(earlier) = named.iter().find(|earlier| earlier.name == name) {
                return Err(Error::invalid(format!(
                    "this agent would know both {} and {} as {name}",
                    earlier.tool.full_name(),
                    tool.full_name()
                )));
            }

            named.push(NamedTool { name, tool });
        }
        Ok(named)
    }
}

impl ToolText {
    fn output(text: String) -> Self {
        Self {
            text,
            is_error: false,
        }
    }

    /// A model may be shown the text without the flag, so the text says it too.
    fn error(cause: String) -> Self {
        Self {
            text: format!("error: {cause}"),
            is_error: true,
        }
    }
}

/// Has the journal say of admitted calls that they never ran, and why.
pub(super) fn end_unrun(mut admitted: Vec<AdmittedCall>, why: &CallError) {
    for call in &mut admitted {
        call.end = CallEnd::from(why);
    }
}

/// Our names follow Vibe's rules, which allow more than other agents do.
fn acceptable_name(name: &str) -> String {
    let name = name.replace('$', "_");
    name.chars().take(MAX_TOOL_NAME_CHARS).collect()
}

fn refuse_as_too_many(peer: &Peer, request: OpenRequest) {
    let error = RpcError::new(BROKEN, "too many requests are open");
    peer.reply(request.id, Err(error));
}
