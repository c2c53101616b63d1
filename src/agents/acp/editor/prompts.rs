//! The editor's prompts as turns of the queue, and each turn's end as a reply.

use super::images::without_images;
use super::relay::{Relay, agents_error, failure, invalid};
use crate::error::Result;
use crate::host::{Ticket, TurnRequest, TurnResult};
use crate::journal::AskedBy;
use crate::outcome::Outcome;
use crate::protocol::peer::Answer;
use crate::protocol::{BROKEN, RpcError};
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// Those whose turns were not done when the latest came, oldest first. The queue bounds them.
#[derive(Default)]
pub(super) struct Prompts(Vec<Arc<Prompt>>);

pub(super) struct Prompt {
    session: String,
    ticket: Ticket,
    is_cancelled: AtomicBool,
}

impl Prompts {
    pub(super) fn add(&mut self, relay: &Relay, params: &Value) -> Result<Arc<Prompt>, RpcError> {
        let session = params["sessionId"].as_str().unwrap_or_default();
        if !relay.sessions().is_open(session) {
            return Err(invalid("no such session is open"));
        }
        let Some(blocks) = params["prompt"].as_array() else {
            return Err(invalid("a prompt is a list of blocks"));
        };

        let request = TurnRequest {
            text: Vec::from_iter(blocks.iter().map(text_of)).join("\n"),
            conversation: Some(session.into()),
            blocks: Some(blocks.clone()),
            ..TurnRequest::default()
        };
        let accepted = relay.queue.prompt(&AskedBy::Editor.into(), request);

        let prompt = Arc::new(Prompt {
            session: session.into(),
            ticket: accepted.map_err(failure)?.turn,
            is_cancelled: AtomicBool::new(false),
        });
        self.0.retain(|earlier| earlier.ticket.result().is_none());
        self.0.push(prompt.clone());
        Ok(prompt)
    }

    /// Cancels those of one session, or of all, and returns them.
    pub(super) fn cancel(&self, relay: &Relay, session: Option<&str>) -> Result<Vec<Arc<Prompt>>> {
        let mut cancelled = Vec::new();

        // The newest first, so that none begins when the one before it stops.
        for prompt in self.0.iter().rev() {
            if session.is_none_or(|session| session == prompt.session) {
                prompt.cancel(relay)?;
                cancelled.push(prompt.clone());
            }
        }
        Ok(cancelled)
    }
}

impl Prompt {
    pub(super) fn cancel(&self, relay: &Relay) -> Result<()> {
        // Set first, since the turn may be done before the interrupt returns.
        self.is_cancelled.store(true, Ordering::SeqCst);

        let turn = Some(self.ticket.number);
        let asked = relay.queue.interrupt(&AskedBy::Editor.into(), turn);
        asked.inspect_err(|_| self.is_cancelled.store(false, Ordering::SeqCst))?;
        Ok(())
    }

    /// Waits for the turn's end, which comes whatever happens to the agent.
    pub(super) fn answer(&self, relay: &Relay) -> Answer {
        let Some(TurnResult { end, raw, .. }) = relay.queue.wait(&self.ticket, Duration::MAX)
        else {
            return Err(RpcError::new(BROKEN, "the turn has not ended"));
        };

        // After a cancel ACP demands this reason, whatever the agent has made of it.
        if self.is_cancelled.load(Ordering::SeqCst) || end.outcome == Outcome::Interrupted {
            return Ok(json!({"stopReason": "cancelled"}));
        }

        let is_agents_own_end = end.outcome != Outcome::Cancelled;
        match raw {
            Some(Ok(result)) if is_agents_own_end && result["stopReason"].is_string() => {
                relay.cut(&json!({"stopReason": result["stopReason"], "usage": result["usage"]}))
            }
            Some(Err(error)) if is_agents_own_end => Err(agents_error(error)),
            _ => {
                // It may quote the agent's last words.
                let cause = without_images(end.cause.as_deref().unwrap_or_default());
                Err(RpcError::new(BROKEN, cause))
            }
        }
    }
}

/// A block as the journal has it. Of an attachment, that is its kind and name.
fn text_of(block: &Value) -> String {
    if let Some(text) = block["text"].as_str() {
        return text.into();
    }

    let kind = block["type"].as_str().unwrap_or_default();
    match block.get("resource").unwrap_or(block)["uri"].as_str() {
        Some(uri) => format!("[{kind} {uri}]"),
        None => format!("[{kind}]"),
    }
}
