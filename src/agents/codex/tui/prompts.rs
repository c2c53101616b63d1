//! One TUI's prompts, steers and interrupts, as requests to the queue.

use super::thread::Thread;
use super::wire::{Wire, refused, rpc_error};
use crate::call::after;
use crate::host::{RawAnswer, Ticket, TurnRequest};
use crate::journal::AskedBy;
use crate::protocol::{INVALID_PARAMS, INVALID_REQUEST};
use crate::sys::{self, lock};
use serde_json::{Value, json};
use std::mem;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Before our number, it makes an id for a turn that Codex has not named yet.
const OUR_ID_PREFIX: &str = "agent-socket-turn-";
/// How long a reply waits for Codex's id. The TUI takes no key meanwhile.
const START_TIME: Duration = Duration::from_secs(5);
const START_CHECK_INTERVAL: Duration = Duration::from_millis(5);

pub(super) struct Prompts<'a> {
    thread: &'a Thread,
    wire: &'a Wire,
    /// This TUI's turns, until they are done. The queue bounds their number.
    open: Mutex<Vec<Ticket>>,
}

impl<'a> Prompts<'a> {
    pub(super) fn new(thread: &'a Thread, wire: &'a Wire) -> Self {
        Self {
            thread,
            wire,
            open: Mutex::default(),
        }
    }

    /// Replies by itself, so that the reply comes before any word of a failure.
    pub(super) fn start(&self, id: &Value, params: Value) {
        let ticket = match self.add_to_queue(params) {
            Ok(ticket) => ticket,
            Err(error) => return self.wire.reply(id, Err(error)),
        };

        let turn = self.wait_for_start(&ticket);
        let turn = turn.unwrap_or_else(|| running_turn(&our_id(&ticket)));
        self.wire.reply(id, Ok(json!({"turn": turn})));
        lock(&self.open).push(ticket);
    }

    fn add_to_queue(&self, mut params: Value) -> Result<Ticket, Value> {
        let mut params = params.as_object_mut().map(mem::take).unwrap_or_default();
        let Some(Value::Array(blocks)) = params.remove("input") else {
            return Err(rpc_error(INVALID_PARAMS, "the input must be a list"));
        };
        blocks.iter().try_for_each(check_block)?;

        let request = TurnRequest {
            text: text_of(&blocks),
            blocks: Some(blocks),
            params,
            ..TurnRequest::default()
        };
        let accepted = self.thread.queue.prompt(&AskedBy::Tui.into(), request);
        Ok(accepted.map_err(refused)?.turn)
    }

    /// It does not wait behind another turn, which may need this TUI for an approval.
    fn wait_for_start(&self, ticket: &Ticket) -> Option<Value> {
        let queue = &self.thread.queue;
        let deadline = after(START_TIME);

        loop {
            let is_done = queue.wait(ticket, START_CHECK_INTERVAL).is_some();
            let is_behind = queue
                .running_turn()
                .is_some_and(|number| number != ticket.number);

            let described = self.thread.described(ticket.number);
            if described.is_some() || is_done || is_behind || Instant::now() >= deadline {
                return described;
            }
        }
    }

    pub(super) fn steer(&self, params: &Value) -> RawAnswer {
        let turn_id = &params["expectedTurnId"];
        let number = self.number_of(turn_id)?;

        let blocks = params["input"].as_array().map_or(&[][..], Vec::as_slice);
        if blocks.is_empty() || blocks.iter().any(|block| block["type"] != "text") {
            return Err(rpc_error(
                INVALID_PARAMS,
                "only text can be added to a running turn",
            ));
        }

        let queue = &self.thread.queue;
        let steered = queue.steer(&AskedBy::Tui.into(), Some(number), text_of(blocks));
        steered.map_err(refused)?;
        Ok(json!({"turnId": turn_id}))
    }

    pub(super) fn interrupt(&self, params: &Value) -> RawAnswer {
        // Before it has heard of a turn's id, the TUI means whichever runs.
        let number = match &params["turnId"] {
            id if id.is_null() || id == "" => None,
            id => Some(self.number_of(id)?),
        };

        let interrupted = self.thread.queue.interrupt(&AskedBy::Tui.into(), number);
        interrupted.map_err(refused)?;
        Ok(json!({}))
    }

    fn number_of(&self, id: &Value) -> Result<u64, Value> {
        let ours = id.as_str().and_then(|id| id.strip_prefix(OUR_ID_PREFIX));
        let number = ours.and_then(|number| number.parse().ok());

        number
            .or_else(|| self.thread.number_of(id))
            .ok_or_else(|| rpc_error(INVALID_REQUEST, "that is no turn of the queue"))
    }

    /// Tells of the turns that have ended without Codex, for which the TUI would wait for ever.
    pub(super) fn update(&self) {
        lock(&self.open).retain(|ticket| {
            let Some(result) = ticket.result() else {
                return true;
            };
            if self.thread.described(ticket.number).is_none() && result.raw.is_none() {
                let cause = result.end.cause.as_deref();
                self.show_failed_turn(&our_id(ticket), cause.unwrap_or("the turn never began"));
            }
            false
        });
    }

    /// Codex would run `!ls` outside the sandbox. An error would end the TUI, and a bare `{}` would
    /// leave it waiting, so the refusal is dressed as a turn.
    pub(super) fn refuse_shell_command(&self, id: &Value) {
        self.wire.reply(id, Ok(json!({})));

        // The end of a second turn would make the TUI forget the one that runs.
        let cause = "commands after ! are not run, because they would not be confined";
        if self.thread.queue.running_turn().is_some() {
            let message = format!("agent-socket: {cause}");
            let params = json!({"threadId": self.thread.queue.id(), "message": message});
            return self.wire.notify("warning", &params);
        }

        let turn_id = format!("agent-socket-shell-{:x}", sys::random().unwrap_or(0));
        self.show_failed_turn(&turn_id, cause);
    }

    fn show_failed_turn(&self, turn_id: &str, cause: &str) {
        let mut params = json!({"threadId": self.thread.queue.id(), "turn": running_turn(turn_id)});
        self.wire.notify("turn/started", &params);

        params["turn"]["status"] = json!("failed");
        params["turn"]["error"] = json!({"message": format!("agent-socket: {cause}")});
        self.wire.notify("turn/completed", &params);
    }
}

/// For `localImage` and the like, Codex would read a path on the host, past the gate. A command may
/// have made that path a link to a secret.
fn check_block(block: &Value) -> Result<(), Value> {
    match block["type"].as_str().unwrap_or_default() {
        "text" | "image" | "skill" | "mention" => Ok(()),
        other => {
            let cause = format!("input of the type \"{other:.40}\" is not taken");
            Err(rpc_error(INVALID_PARAMS, &cause))
        }
    }
}

fn text_of(blocks: &[Value]) -> String {
    let texts: Vec<_> = blocks
        .iter()
        .filter_map(|block| block["text"].as_str())
        .collect();
    texts.join("\n")
}

fn our_id(ticket: &Ticket) -> String {
    format!("{OUR_ID_PREFIX}{}", ticket.number)
}

fn running_turn(id: &str) -> Value {
    json!({"id": id, "items": [], "status": "inProgress", "error": null})
}
