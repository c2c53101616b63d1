//! Puts the calls that need approval to the editor, one at a time.
//!
//! A question shows the call as the gate has it. The agent's own description may say anything.

use super::relay::Relay;
use crate::action::{Action, ActionKind};
use crate::agents::block::text_block;
use crate::call::after;
use crate::error::Result;
use crate::host::Approver;
use crate::inert::inert;
use crate::protocol::peer::{Answer, Pending};
use crate::sys;
use crossbeam_channel::RecvTimeoutError;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;

/// How often an unanswered question checks that its call still waits.
const CHECK_INTERVAL: Duration = Duration::from_millis(200);
const ALLOW: &str = "allow_once";
const REJECT: &str = "reject_once";

pub(super) struct Asker {
    relay: Arc<Relay>,
    approver: Approver,
    /// It is in the id of each question. If the agent knew one, its updates could reword that.
    secret: u64,
}

/// How a question has ended.
enum Verdict {
    Allowed,
    Refused,
    /// Someone else has answered, or the call has ended.
    Withdrawn,
}

impl Asker {
    pub(super) fn new(relay: Arc<Relay>, approver: Approver) -> Result<Self> {
        Ok(Self {
            relay,
            approver,
            secret: sys::random()?,
        })
    }

    pub(super) fn ask_until_end(&self) {
        while let Some((call, action)) = self.approver.wait() {
            // ACP asks only within a session. Before the first, a call is left to `ctl`.
            let session = self.relay.sessions().current();
            if let Some(session) = session {
                self.ask(&session, call, &action);
            }
        }
    }

    fn ask(&self, session: &str, call: u64, action: &Action) {
        let editor = self.relay.editor();
        let id = format!("approval-{call}-{:016x}", self.secret);
        let tool_call = describe(&id, action);
        self.update(session, "tool_call", tool_call.clone());

        let options = json!([
            {"optionId": ALLOW, "kind": ALLOW, "name": "Allow once"},
            {"optionId": REJECT, "kind": REJECT, "name": "Reject"},
        ]);
        let params = json!({"sessionId": session, "toolCall": tool_call, "options": options});
        let pending = editor.request("session/request_permission", params, after(editor.patience));

        let verdict = match self.wait(call, &pending) {
            Some(answer) => self.pass_on(call, answer),
            None => {
                editor.notify("$/cancel_request", json!({"requestId": pending.id}));
                Verdict::Withdrawn
            }
        };

        let (status, words) = match verdict {
            Verdict::Allowed => ("completed", "Allowed."),
            Verdict::Refused => ("failed", "Refused."),
            Verdict::Withdrawn => ("completed", "It no longer waits for your answer."),
        };
        let end = json!({"toolCallId": id, "status": status, "content": [text_content(words)]});
        self.update(session, "tool_call_update", end);
    }

    /// `None` if the call has stopped waiting, or the editor is gone.
    fn wait(&self, call: u64, pending: &Pending) -> Option<Answer> {
        while self.approver.is_waiting(call) {
            match pending.answer.recv_timeout(CHECK_INTERVAL) {
                Ok(answer) => return Some(answer),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        None
    }

    fn pass_on(&self, call: u64, answer: Answer) -> Verdict {
        let result = answer.unwrap_or_default();
        let outcome = &result["outcome"];

        if outcome["outcome"] == "selected" && outcome["optionId"] == ALLOW {
            let answered = self.approver.approve(call);
            return answered.map_or(Verdict::Withdrawn, |()| Verdict::Allowed);
        }

        // This comes with a `session/cancel`. That goes first, or the agent would carry on.
        if outcome["outcome"] == "cancelled" {
            std::thread::sleep(CHECK_INTERVAL);
        }
        let answered = self.approver.deny(call, Approver::NO_REASON);
        answered.map_or(Verdict::Withdrawn, |()| Verdict::Refused)
    }

    fn update(&self, session: &str, kind: &str, mut update: Value) {
        update["sessionUpdate"] = json!(kind);
        let params = json!({"sessionId": session, "update": update});
        self.relay.editor().notify("session/update", params);
    }
}

/// It has no diff and no location, since an editor may act on those when it is told yes.
fn describe(id: &str, action: &Action) -> Value {
    let (verb, kind) = match action.kind {
        ActionKind::Shell => ("Run", "execute"),
        ActionKind::Read => ("Read", "read"),
        ActionKind::Write => ("Write", "other"),
        ActionKind::Tool => ("Call", "other"),
        ActionKind::Network => ("Connect to", "fetch"),
        ActionKind::Unknown | ActionKind::Housekeeping => ("Do", "other"),
    };
    let target = action.target();

    // Indented, Markdown shows a text as it is, and nothing in it can end the block.
    let lines = target.split('\n').chain(action.input());
    let block = Vec::from_iter(lines.map(|line| format!("    {}", inert(line)))).join("\n");

    json!({
        "toolCallId": id,
        "title": format!("{verb} {}", code_span(&inert(target))),
        "kind": kind,
        "status": "pending",
        "content": [text_content(&block)],
    })
}

fn text_content(text: &str) -> Value {
    json!({"type": "content", "content": text_block(text)})
}

fn code_span(line: &str) -> String {
    let runs = line.split(|character| character != '`');
    match runs.map(str::len).max().unwrap_or_default() {
        0 => format!("`{line}`"),
        longest => format!("{0} {line} {0}", "`".repeat(longest + 1)),
    }
}
