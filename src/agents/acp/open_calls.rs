//! Follows each of an agent's tool calls from its first mention to its end, for the journal.

use super::tool_call::ToolCall;
use crate::action::Action;
use crate::agents::turn_end::TurnEnd;
use crate::host::{AdmittedCall, Gate};
use crate::journal::Record;
use crate::outcome::{CallEnd, CallOutcome, FailureKind};
use crate::sys::lock;
use serde_json::Value;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

const MAX_OPEN_CALLS: usize = 1024;
const MAX_ID_CHARS: usize = 200;

pub(super) struct OpenCalls {
    gate: Gate,
    workspace: PathBuf,
    /// By their MCP names.
    owners_tools: Vec<String>,
    by_id: Mutex<HashMap<String, OpenCall>>,
}

#[derive(Default)]
struct OpenCall {
    description: ToolCall,
    /// Whether the agent has asked for permission.
    has_asked: bool,
    /// What it has been allowed. The journal gets the end of each when it is dropped.
    admitted: Vec<AdmittedCall>,
}

/// What a request for permission puts to the gate.
pub(super) struct Question {
    pub(super) call_id: String,
    pub(super) actions: Vec<Action>,
}

impl OpenCalls {
    pub(super) fn new(gate: Gate, workspace: &Path, owners_tools: Vec<String>) -> Self {
        Self {
            gate,
            workspace: workspace.to_owned(),
            owners_tools,
            by_id: Mutex::default(),
        }
    }

    /// Takes in a part of a tool call's description, which may say that the call has ended.
    pub(super) fn follow(&self, update: &Value) -> Result<(), TurnEnd> {
        let mut calls = lock(&self.by_id);
        if calls.len() > MAX_OPEN_CALLS {
            let cause = format!("the agent has more than {MAX_OPEN_CALLS} tool calls open");
            return Err(TurnEnd::failed(FailureKind::Protocol, cause));
        }

        let id = call_id(update);
        let call = calls.entry(id.clone()).or_default();
        call.description.merge(update);

        if let Some(outcome) = final_outcome(update)
            && let Some(call) = calls.remove(&id)
        {
            self.end(call, outcome);
        }
        Ok(())
    }

    /// Takes in the tool call of a request for permission. That may hold no more than an id, and
    /// leave the rest to earlier updates.
    pub(super) fn take_question(&self, tool_call: &Value) -> Result<Question, TurnEnd> {
        self.follow(tool_call)?;

        let call_id = call_id(tool_call);
        let mut calls = lock(&self.by_id);
        let call = calls.entry(call_id.clone()).or_default();
        call.has_asked = true;

        // An agent may ask twice about one thing.
        let mut actions = self.actions_of(call);
        actions.retain(|action| !call.was_allowed(action));

        Ok(Question { call_id, actions })
    }

    /// Keeps what the gate has admitted open until the tool call ends, if it has not yet.
    pub(super) fn add_admitted(&self, call_id: &str, admitted: Vec<AdmittedCall>) {
        if let Some(call) = lock(&self.by_id).get_mut(call_id) {
            call.admitted.extend(admitted);
        }
    }

    /// This stands for each call whose end the agent does not report.
    pub(super) fn mark_all_cancelled(&self) {
        for call in lock(&self.by_id).values_mut() {
            for admitted in &mut call.admitted {
                admitted.end.outcome = CallOutcome::Cancelled;
            }
        }
    }

    pub(super) fn end_all(&self) {
        lock(&self.by_id).clear();
    }

    fn end(&self, mut call: OpenCall, outcome: CallOutcome) {
        for admitted in &mut call.admitted {
            admitted.end = CallEnd::new(outcome, None);
        }

        // Of a call that never met the gate, the journal can only have the agent's word.
        let met_the_gate =
            call.has_asked || call.description.claims_owners_tool(&self.owners_tools);
        if !met_the_gate {
            for action in self.actions_of(&call) {
                self.gate.record(&Record::Observed {
                    op: action.kind,
                    target: &action.target,
                    outcome,
                });
            }
        }
    }

    fn actions_of(&self, call: &OpenCall) -> Vec<Action> {
        call.description
            .actions(&self.workspace, &self.owners_tools)
    }
}

impl OpenCall {
    fn was_allowed(&self, action: &Action) -> bool {
        self.admitted.iter().any(|admitted| {
            admitted.action.kind == action.kind && admitted.action.target == action.target
        })
    }
}

fn call_id(update: &Value) -> String {
    let id = update["toolCallId"].as_str().unwrap_or_default();
    id.chars().take(MAX_ID_CHARS).collect()
}

/// `None` while the call goes on.
fn final_outcome(update: &Value) -> Option<CallOutcome> {
    match update["status"].as_str()? {
        "completed" => Some(CallOutcome::Ok),
        "failed" => Some(CallOutcome::Failed),
        _ => None,
    }
}
