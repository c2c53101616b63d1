//! Follows each of an agent's tool calls from its first mention to its end, for the journal.

use super::details::MAX_PATHS;
use super::observed::Observations;
use super::tool_call::ToolCall;
use crate::action::{Action, ActionKind};
use crate::agents::turn_end::TurnEnd;
use crate::effect::Effect;
use crate::host::{AdmittedCall, Gate};
use crate::outcome::{CallEnd, CallOutcome, FailureKind};
use crate::stream::{Quota, Share};
use crate::sys::lock;
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet};
use std::mem::{self, Discriminant};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

const MAX_OPEN_CALLS: usize = 1024;
const MAX_ID_CHARS: usize = 200;
/// How many actions may be asked about or allowed, over all tool calls that have not ended.
const MAX_OPEN_ACTIONS: usize = 2 * MAX_PATHS;
/// An action with more text counts as several.
const BYTES_PER_ACTION: usize = 4096;

pub(super) struct OpenCalls {
    gate: Gate,
    workspace: PathBuf,
    /// By their MCP names.
    owners_tools: Vec<String>,
    by_id: Mutex<HashMap<String, OpenCall>>,
    room_for_actions: Arc<Quota>,
    observations: Mutex<Observations>,
}

#[derive(Default)]
struct OpenCall {
    description: ToolCall,
    /// Whether the agent has asked for permission.
    has_asked: bool,
    /// Whether it was open when we stopped the turn.
    is_cancelled: bool,
    /// What it has been allowed. The journal gets the end of each when it is dropped.
    admitted: Vec<AdmittedCall>,
    /// The same, to look up.
    allowed: HashSet<ActionKey>,
    /// The room that those take up.
    shares: Vec<Share>,
}

/// All that the rules look at in an action.
#[derive(PartialEq, Eq, Hash)]
struct ActionKey {
    kind: Discriminant<ActionKind>,
    target: String,
    inner_lines: Vec<String>,
}

/// What a request for permission puts to the gate.
pub(super) struct Question {
    pub(super) call_id: String,
    pub(super) actions: Vec<Action>,
    /// The room for them, which is taken before the gate sees any.
    pub(super) share: Share,
}

impl OpenCalls {
    pub(super) fn new(gate: Gate, workspace: &Path, owners_tools: Vec<String>) -> Self {
        Self {
            gate,
            workspace: workspace.to_owned(),
            owners_tools,
            by_id: Mutex::default(),
            room_for_actions: Quota::new(MAX_OPEN_ACTIONS),
            observations: Mutex::new(Observations::new(Instant::now())),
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
            self.end(call, outcome, update);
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
        actions.retain(|action| !call.allowed.contains(&ActionKey::of(action)));
        call.description
            .effects
            .add_to(&mut actions, &self.workspace);

        let needed = actions.iter().map(room_needed_by).sum();
        let Some(share) = self.room_for_actions.take(needed, Instant::now()) else {
            let cause = format!("the agent has more than {MAX_OPEN_ACTIONS} actions open");
            return Err(TurnEnd::failed(FailureKind::Protocol, cause));
        };
        Ok(Question {
            call_id,
            actions,
            share,
        })
    }

    /// Keeps what the gate has admitted open until the tool call ends, if it has not yet.
    pub(super) fn add_admitted(&self, call_id: &str, admitted: Vec<AdmittedCall>, share: Share) {
        if admitted.is_empty() {
            return;
        }
        let mut calls = lock(&self.by_id);
        let Some(call) = calls.get_mut(call_id) else {
            return;
        };

        for one in &admitted {
            // Two things that cannot be told may look the same and differ.
            if one.action.kind != ActionKind::Unknown {
                call.allowed.insert(ActionKey::of(&one.action));
            }
        }
        call.admitted.extend(admitted);
        call.shares.push(share);
    }

    /// This stands whatever the agent reports later: OpenCode calls a killed command completed.
    pub(super) fn mark_all_cancelled(&self) {
        for call in lock(&self.by_id).values_mut() {
            call.is_cancelled = true;
            for admitted in &mut call.admitted {
                admitted.end.outcome = CallOutcome::Cancelled;
            }
        }
    }

    pub(super) fn end_all(&self) {
        lock(&self.by_id).clear();

        if let Some(due) = lock(&self.observations).take_unrecorded() {
            self.gate.record(&due.record());
        }
    }

    fn end(&self, mut call: OpenCall, reported: CallOutcome, last_update: &Value) {
        let outcome = if call.is_cancelled {
            CallOutcome::Cancelled
        } else {
            reported
        };
        for admitted in &mut call.admitted {
            admitted.end = CallEnd::new(outcome, None);
        }

        // One call stands for the work. The paths beside it may be thousands.
        let is_work = |kind| matches!(kind, ActionKind::Shell | ActionKind::Tool);
        if let Some(work) = call
            .admitted
            .iter_mut()
            .find(|one| is_work(one.action.kind))
            && work.is_output_wanted()
        {
            work.end.output = reported_output(last_update);
        }

        // Of a call that never met the gate, the journal can only have the agent's word.
        let met_the_gate =
            call.has_asked || call.description.claims_owners_tool(&self.owners_tools);
        if met_the_gate {
            return;
        }

        let actions = self.actions_of(&call);
        for due in lock(&self.observations).count(actions, outcome, Instant::now()) {
            self.gate.record(&due.record());
        }
    }

    fn actions_of(&self, call: &OpenCall) -> Vec<Action> {
        call.description
            .actions(&self.workspace, &self.owners_tools)
    }
}

impl ActionKey {
    fn of(action: &Action) -> Self {
        Self {
            kind: mem::discriminant(&action.kind),
            target: action.target.clone(),
            inner_lines: action.inner_lines.clone(),
        }
    }
}

fn room_needed_by(action: &Action) -> usize {
    let effects: usize = action.effects.iter().map(Effect::bytes).sum();
    1 + (action.target.len() + effects) / BYTES_PER_ACTION
}

fn call_id(update: &Value) -> String {
    let id = update["toolCallId"].as_str().unwrap_or_default();
    id.chars().take(MAX_ID_CHARS).collect()
}

/// What an update says that a tool has printed, in the shape of a command's output.
fn reported_output(update: &Value) -> Option<Value> {
    let parts = update["content"].as_array().into_iter().flatten();
    let texts: Vec<_> = parts
        .filter_map(|part| part["content"]["text"].as_str())
        .collect();

    let raw = &update["rawOutput"];
    if raw["stdout"].is_string() {
        return Some(json!({"stdout": raw["stdout"], "stderr": raw["stderr"].as_str()}));
    }
    (!texts.is_empty()).then(|| json!({"stdout": texts.join("\n")}))
}

/// `None` while the call goes on.
fn final_outcome(update: &Value) -> Option<CallOutcome> {
    match update["status"].as_str()? {
        "completed" => Some(CallOutcome::Ok),
        "failed" => Some(CallOutcome::Failed),
        _ => None,
    }
}
