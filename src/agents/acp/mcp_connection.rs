//! Speaks MCP on one connection to our server. Any command in the sandbox may be at the other end.

use crate::agents::block::text_block;
use crate::agents::gateway::{Gateway, OpenRequest};
use crate::agents::scope::TurnScope;
use crate::protocol::peer::{Answer, Message, Peer, Trace};
use crate::protocol::{INVALID_PARAMS, MCP_VERSIONS, RpcError, identity};
use crate::sys::fd::{self, Watch};
use crossbeam_channel::{never, select, tick};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

/// Progress keeps an agent's own timeout from running out.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// What every connection serves.
pub(super) struct Offer {
    pub(super) gateway: Arc<Gateway>,
    /// The answer to `tools/list`.
    pub(super) listing: Value,
    /// From the MCP name of each tool to ours.
    pub(super) full_names: HashMap<String, String>,
    pub(super) trace: Trace,
}

struct Connection<'a> {
    offer: &'a Offer,
    running: Vec<RunningCall>,
    peer: Arc<Peer>,
    /// MCP wants a number that grows with each report.
    progress: u64,
}

struct RunningCall {
    request_id: Value,
    scope: Arc<TurnScope>,
    /// Null if the client wants no reports.
    progress_token: Value,
    /// Dropping it cancels the call. The call holds the other end, and closes that when it is done.
    keeps_alive: PipeWriter,
}

/// Serves until the client hangs up, which cancels its calls.
pub(super) fn serve(offer: &Offer, stream: UnixStream) -> io::Result<()> {
    let (peer, incoming) = Peer::start(stream.try_clone()?, stream, offer.trace.clone())?;
    let ticks = tick(PROGRESS_INTERVAL);
    let mut connection = Connection {
        offer,
        running: Vec::new(),
        peer: Arc::new(peer),
        progress: 0,
    };

    loop {
        // Turns end in the order of their calls.
        let oldest = connection.running.first();
        let turn_is_over = oldest.map_or_else(never, |call| call.scope.calls_cancelled.clone());

        select! {
            recv(incoming) -> message => match message {
                Ok(message) => connection.on_message(message)?,
                Err(_) => return Ok(()),
            },
            recv(turn_is_over) -> _ => connection.drop_ended_calls(),
            recv(ticks) -> _ => connection.on_tick(),
        }
    }
}

impl Connection<'_> {
    fn on_message(&mut self, message: Message) -> io::Result<()> {
        self.drop_ended_calls();

        match (message.method.as_str(), message.id.clone()) {
            ("initialize", Some(id)) => self.peer.reply(id, Ok(greeting(&message.params))),
            ("ping", Some(id)) => self.peer.reply(id, Ok(json!({}))),
            ("tools/list", Some(id)) => self.peer.reply(id, Ok(self.offer.listing.clone())),
            ("tools/call", Some(id)) => self.start_call(id, message)?,
            ("notifications/cancelled", None) => self.cancel_call(&message.params["requestId"]),
            _ => self.peer.decline(message),
        }
        Ok(())
    }

    fn on_tick(&mut self) {
        self.drop_ended_calls();
        self.progress += 1;

        for call in &self.running {
            if call.progress_token.is_null() {
                continue;
            }

            let params = json!({"progressToken": call.progress_token, "progress": self.progress});
            self.peer.notify("notifications/progress", params);
        }
    }

    /// Forgets the calls that are done. It cancels those whose turn is over.
    fn drop_ended_calls(&mut self) {
        self.running
            .retain(|call| !call.scope.is_over() && !is_closed(call.keeps_alive.as_fd()));
    }

    fn start_call(&mut self, id: Value, message: Message) -> io::Result<()> {
        let Message { params, weight, .. } = message;
        let Some(tool) = self.full_name(&params["name"]) else {
            let error = RpcError::new(INVALID_PARAMS, "there is no such tool");
            self.peer.reply(id, Err(error));
            return Ok(());
        };

        let (hangup, keeps_alive) = io::pipe()?;
        let scope = self.offer.gateway.scope();
        self.running.push(RunningCall {
            scope: scope.clone(),
            request_id: id.clone(),
            progress_token: params["_meta"]["progressToken"].clone(),
            keeps_alive,
        });

        let request = OpenRequest { id, weight };
        let gateway = &self.offer.gateway;
        gateway.serve(&self.peer, request, move || {
            call_tool(&scope, tool, &params["arguments"], hangup.as_fd())
        });
        Ok(())
    }

    fn full_name(&self, mcp_name: &Value) -> Option<String> {
        self.offer.full_names.get(mcp_name.as_str()?).cloned()
    }

    fn cancel_call(&mut self, request_id: &Value) {
        self.running.retain(|call| call.request_id != *request_id);
    }
}

/// The answer to `initialize`. It has the client's revision if we speak that, or else our newest.
fn greeting(params: &Value) -> Value {
    let [newest, ..] = MCP_VERSIONS;
    let version = match params["protocolVersion"].as_str() {
        Some(wanted) if MCP_VERSIONS.contains(&wanted) => wanted,
        _ => newest,
    };

    json!({"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": identity()})
}

/// `None` if the client has cancelled the request, which then gets no answer.
fn call_tool(scope: &TurnScope, tool: String, input: &Value, hangup: BorrowedFd) -> Option<Answer> {
    let reply = scope.call_tool(tool, input, hangup);

    // The turn's end closes `hangup` too, but then the client still waits.
    let client_has_cancelled = is_closed(hangup) && !scope.is_over();
    if client_has_cancelled {
        return None;
    }

    Some(Ok(json!({
        "isError": reply.is_error,
        "content": [text_block(&reply.text)],
    })))
}

/// Whether the other end of a pipe is closed.
fn is_closed(pipe: BorrowedFd) -> bool {
    fd::is_ready(Watch::closed(Some(pipe)))
}
