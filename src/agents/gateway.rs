//! Serves an agent's requests, each on a thread of its own, and knows which turn they belong to.

use super::scope::TurnScope;
use crate::error::{Error, Result};
use crate::host::Gate;
use crate::protocol::peer::{Answer, Peer};
use crate::protocol::{BROKEN, RpcError};
use crate::stream::Quota;
use crate::sys::{self, lock};
use crate::tools::Tool;
use serde_json::Value;
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{io, mem};

/// The memory that open requests may hold between them.
const MAX_TOTAL_WEIGHT: usize = 256 << 20;
/// Each request counts as this much at least, for its thread.
const MIN_WEIGHT: usize = 1 << 20;
/// Codex refuses a longer name.
const MAX_TOOL_NAME_CHARS: usize = 128;

pub(super) struct Gateway {
    gate: Gate,
    /// That of the latest turn, or before the first that of the opening.
    scope: Mutex<Arc<TurnScope>>,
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

impl Gateway {
    pub(super) fn new(gate: Gate) -> io::Result<Self> {
        Ok(Self {
            scope: Mutex::new(TurnScope::new(gate.clone(), None)?),
            gate,
            memory: Quota::new(MAX_TOTAL_WEIGHT),
        })
    }

    pub(super) fn gate(&self) -> &Gate {
        &self.gate
    }

    /// Take it when a request comes, so that the request cannot slip into a later turn.
    pub(super) fn scope(&self) -> Arc<TurnScope> {
        lock(&self.scope).clone()
    }

    pub(super) fn begin_turn(&self, number: u64) -> io::Result<()> {
        let scope = TurnScope::new(self.gate.clone(), Some(number))?;
        let earlier = mem::replace(&mut *lock(&self.scope), scope);
        earlier.cancel_calls();
        Ok(())
    }

    /// Answers a request off the calling thread. It goes unanswered only if `work` gives `None`.
    pub(super) fn serve(
        &self,
        peer: &Arc<Peer>,
        request: OpenRequest,
        work: impl FnOnce() -> Option<Answer> + Send + 'static,
    ) {
        let weight = request.weight.max(MIN_WEIGHT);
        let Some(share) = self.memory.take(weight, Instant::now()) else {
            refuse_as_too_many(peer, request);
            return;
        };

        let requester = peer.clone();
        let id = request.id.clone();
        let started = sys::thread("request", move || {
            let _held_until_answered = share;
            if let Some(answer) = work() {
                requester.reply(id, answer);
            }
        });

        if started.is_err() {
            refuse_as_too_many(peer, request);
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

/// Our names follow Vibe's rules, which allow more than other agents do.
fn acceptable_name(name: &str) -> String {
    let name = name.replace('$', "_");
    name.chars().take(MAX_TOOL_NAME_CHARS).collect()
}

fn refuse_as_too_many(peer: &Peer, request: OpenRequest) {
    let error = RpcError::new(BROKEN, "too many requests are open");
    peer.reply(request.id, Err(error));
}
