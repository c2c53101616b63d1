//! How an agent's requests reach the gate: each on a thread of its own, and all cancelled together.

use crate::action::Via;
use crate::action::{Action, ActionKind};
use crate::error::{Error, Result};
use crate::host::{AdmittedCall, CallRequest, Gate, Lane};
use crate::outcome::CallError;
use crate::protocol::peer::{Answer, Peer};
use crate::protocol::{BROKEN, RpcError};
use crate::sandbox::LocalHandle;
use crate::stream::Quota;
use crate::tools::Tool;
use serde_json::Value;
use std::io::PipeReader;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Instant;

/// The memory that open requests hold between them. Each counts as a MiB at least, for its thread.
const MAX_WEIGHT: usize = 256 << 20;

pub(super) struct Gateway {
    pub(super) gate: Gate,
    /// Closes when the prompt is over or is being cancelled.
    pub(super) over: PipeReader,
    threads: Arc<Quota>,
}

impl Gateway {
    pub(super) fn new(gate: Gate, over: PipeReader) -> Arc<Self> {
        Arc::new(Self {
            gate,
            over,
            threads: Quota::new(MAX_WEIGHT),
        })
    }

    /// Answers a request off the calling thread. It goes unanswered only if `answer` says so.
    pub(super) fn serve(
        self: &Arc<Self>,
        peer: &Arc<Peer>,
        (id, weight): (Value, usize),
        answer: impl FnOnce(&Self) -> Option<Answer> + Send + 'static,
    ) {
        let (gateway, to, request) = (self.clone(), peer.clone(), id.clone());
        let start = |share| {
            crate::sys::thread("request", move || {
                (
                    answer(&gateway).map(|answer| to.reply(request, answer)),
                    drop(share),
                )
            })
            .ok()
        };
        if self
            .threads
            .take(weight.max(1 << 20), Instant::now())
            .and_then(start)
            .is_none()
        {
            peer.reply(id, Err(RpcError::new(BROKEN, "too many requests are open")));
        }
    }

    /// For work that the agent's own program does if it may.
    pub(super) fn admit(&self, action: Action) -> Result<AdmittedCall, CallError> {
        self.gate
            .local()
            .map_or(Ok(()), LocalHandle::renew_guards)
            .map_err(|error| CallError::Broken(error.to_string()))?;
        let ticket = CallRequest {
            hangup: Some(self.over.as_fd()),
            ..CallRequest::new(action, Lane::Long, self.gate.limits().command)
        };
        self.gate.admit(ticket).map(AdmittedCall::started)
    }

    /// Calls a tool. Its output or its failure comes back as text for the model.
    pub(super) fn call_tool(
        &self,
        name: String,
        input: &Value,
        hangup: Option<BorrowedFd>,
    ) -> Result<String, String> {
        let input = if input.is_null() {
            "{}".into()
        } else {
            input.to_string()
        };
        let (bytes_in, action) = (
            input.len(),
            Action {
                input: Some(input),
                ..Action::new(ActionKind::Tool, Via::ToolsCall, name)
            },
        );
        let ticket = CallRequest {
            hangup: hangup.or(Some(self.over.as_fd())),
            bytes_in,
            ..CallRequest::new(action, Lane::Tool, self.gate.limits().tool)
        };
        match self
            .gate
            .call_tool(ticket)
            .map(|reply| (reply.result, reply.annotations))
        {
            Ok((Ok(Value::String(text)), _)) => Ok(text),
            Ok((Ok(output), _)) => Ok(output.to_string()),
            Ok((Err(error), _)) => Err(format!("error: {}", error.to_json())),
            Err(halt) => Err(format!("error: {halt}")),
        }
    }

    /// Each tool with the name that `rename` gives it for this agent. A collision is refused.
    pub(super) fn tools(&self, rename: impl Fn(&Tool) -> String) -> Result<Vec<(String, &Tool)>> {
        let mut named: Vec<(String, &Tool)> = Vec::new();
        for tool in self.gate.tools() {
            let name: String = rename(tool).replace('$', "_").chars().take(128).collect();
            if let Some((_, other)) = named.iter().find(|(taken, _)| *taken == name) {
                return Err(Error::invalid(format!(
                    "this agent would know both {} and {} as {name}",
                    other.full_name(),
                    tool.full_name()
                )));
            }
            named.push((name, tool));
        }
        Ok(named)
    }
}
