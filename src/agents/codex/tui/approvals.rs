//! Puts the gate's questions to one TUI. They stay the gate's, so anyone else may answer first, and
//! the next TUI is asked again.

use super::thread::Thread;
use super::wire::Wire;
use crate::action::{Action, ActionKind};
use crate::host::Approver;
use crate::inert::inert;
use crate::shell::quote;
use crate::sys::lock;
use serde_json::{Value, json};
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

const QUESTION_METHOD: &str = "item/commandExecution/requestApproval";

pub(super) struct Approvals<'a> {
    thread: &'a Thread,
    wire: &'a Wire,
    approver: &'a Approver,
    /// The calls that this TUI is showing.
    shown: Mutex<Vec<u64>>,
}

impl<'a> Approvals<'a> {
    pub(super) fn new(thread: &'a Thread, wire: &'a Wire, approver: &'a Approver) -> Self {
        Self {
            thread,
            wire,
            approver,
            shown: Mutex::default(),
        }
    }

    /// Takes back the questions that wait no longer, and puts the new ones.
    pub(super) fn update(&self) {
        let waiting = self.approver.waiting();
        let mut shown = lock(&self.shown);

        let is_waiting = |id| waiting.iter().any(|(other, _)| *other == id);
        for id in shown.extract_if(.., |id| !is_waiting(*id)) {
            let params = json!({"threadId": self.thread.queue.id(), "requestId": request_id(id)});
            self.wire.notify("serverRequest/resolved", &params);
        }

        for (id, action) in waiting {
            if !shown.contains(&id) {
                shown.push(id);
                let params = self.question(id, &action);
                self.wire.request(&request_id(id), QUESTION_METHOD, params);
            }
        }
    }

    /// Only a plain `accept` approves. An error is no answer, so the call waits for another.
    pub(super) fn hear(&self, reply: &Value) {
        let is_answered = |id: &u64| reply["id"] == request_id(*id);
        let Some(id) = lock(&self.shown).iter().copied().find(is_answered) else {
            return;
        };

        // These fail only if the call has stopped waiting meanwhile.
        let _ = match reply.get("result") {
            Some(result) if result["decision"] == "accept" => self.approver.approve(id),
            Some(_) => self.approver.deny(id, Approver::NO_REASON),
            None => Ok(()),
        };
    }

    fn question(&self, id: u64, action: &Action) -> Value {
        let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
        // The TUI splits the command into words, and shows the script of a shell as it is.
        let command = format!("bash -lc {}", quote(&describe(action)));

        json!({
            "kind": "command",
            "threadId": self.thread.queue.id(),
            "turnId": self.thread.latest_turn_id().unwrap_or("".into()),
            "itemId": request_id(id),
            "startedAtMs": since_epoch.unwrap_or_default().as_millis() as u64,
            "reason": format!("agent-socket asks about call #{id}"),
            "command": command,
            "cwd": self.thread.workspace.to_str(),
            "availableDecisions": ["accept", "decline"],
        })
    }
}

/// Not a number, because the TUI also hears Codex resolve its own requests, which have those.
fn request_id(call: u64) -> String {
    format!("agent-socket-call-{call}")
}

/// Nothing is cut or left invisible, because the owner approves a call by what this shows.
fn describe(action: &Action) -> String {
    let mut text = String::new();
    if action.kind() != ActionKind::Shell {
        text.push_str(json!(action.kind()).as_str().unwrap_or_default());
        text.push_str(": ");
    }

    text.push_str(action.target());
    if let Some(input) = action.input() {
        text.push_str(" with ");
        text.push_str(input);
    }
    inert(&text)
}
