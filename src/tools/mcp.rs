//! A client of stdio MCP servers.

use super::{ModelAccess, Tool, ToolError};
use crate::call::{Call, after};
use crate::error::{Context, Error, Result};
use crate::process::{Program, Runner, Service};
use crate::protocol::peer::{Answer, Peer};
use crate::protocol::{MCP_VERSIONS, RpcError, UNKNOWN_METHOD, identity};
use crate::stream::Quota;
use crate::sys::{self, lock};
use crate::tools::names::legal_name;
use crossbeam_channel::{Receiver, select};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// The revision without a handshake, in which each request names it.
const STATELESS_VERSION: &str = "2026-07-28";
const START_TIME: Duration = Duration::from_secs(60);
const MAX_TOOLS: usize = 4096;

pub(super) struct Server {
    namespace: String,
    program: Program,
    runner: Arc<Runner>,
    /// Held while starting, so that concurrent calls share one start.
    turn: Arc<Quota>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    connection: Option<Arc<Connection>>,
    last_start: Option<Instant>,
    /// Starts since a call was last answered.
    starts: u32,
}

/// One life of the server's process. Dropping it kills the process's tree.
struct Connection {
    peer: Arc<Peer>,
    life: Arc<Call>,
    /// Disconnects once the process is gone.
    gone: Receiver<()>,
    stateless: bool,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.life.cancel();
    }
}

impl Connection {
    fn open(runner: &Arc<Runner>, program: &Program, call: &Call) -> Result<Self> {
        let (service, stdin, life) = Service::start(runner, &program.job())?;
        let (peer, incoming) = Peer::start(service, stdin, None)?;
        let peer = Arc::new(peer);
        let (alive, gone) = crossbeam_channel::bounded(0);
        let mut connection = Self {
            peer: peer.clone(),
            life,
            gone,
            stateless: false,
        };
        sys::thread("mcp", move || {
            for message in incoming {
                match message.id {
                    Some(id) if message.method == "ping" => peer.reply(id, Ok(json!({}))),
                    _ => peer.decline(message),
                }
            }
            drop(alive);
        })?;
        let hello = json!({"protocolVersion": MCP_VERSIONS[0], "capabilities": {}, "clientInfo": identity()});
        match connection.request("initialize", hello, call)? {
            Ok(reply)
                if MCP_VERSIONS
                    .iter()
                    .any(|version| reply["protocolVersion"] == *version) =>
            {
                connection
                    .peer
                    .notify("notifications/initialized", json!({}));
            }
            Ok(reply) => {
                return Err(Error::io(format!(
                    "it speaks protocol version {}, which we do not",
                    reply["protocolVersion"]
                )));
            }
            Err(refusal) => {
                connection.stateless = true;
                let offer = connection
                    .request("server/discover", json!({}), call)?
                    .unwrap_or_default();
                if !offer["supportedVersions"]
                    .as_array()
                    .is_some_and(|versions| versions.contains(&STATELESS_VERSION.into()))
                {
                    return Err(Error::io(format!("it refused the handshake: {refusal}")));
                }
            }
        }
        Ok(connection)
    }

    fn request(&self, method: &str, mut params: Value, call: &Call) -> Result<Answer> {
        if self.stateless {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS_VERSION,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": identity(),
            });
        }
        let pending = self.peer.request(method, params, call.deadline());
        select! {
            recv(pending.answer) -> answer => return answer.map_err(|_| Error::io(self.peer.ended().unwrap_or_default())),
            recv(call.cancelled()) -> _ => {}
            default(call.remaining()) => {}
        }
        // The specification forbids cancelling the handshake.
        if method != "initialize" {
            self.peer.notify(
                "notifications/cancelled",
                json!({"requestId": pending.id, "reason": "the caller no longer waits"}),
            );
        }
        Err(Error::io(format!("it did not answer {method} in time")))
    }
}

impl Server {
    pub(super) fn new(name: &str, program: Program, runner: Arc<Runner>) -> Arc<Self> {
        Arc::new(Self {
            namespace: legal_name(name),
            program,
            runner,
            turn: Quota::new(1),
            state: Mutex::default(),
        })
    }

    /// The running server. One that has died is started again: at once the first time, and then
    /// from 0.2 s to 26 s after its last start for as long as it answers nothing.
    fn connection(&self, call: &Call) -> Result<Arc<Connection>> {
        let _turn = self
            .turn
            .take(1, call.deadline())
            .ok_or_else(|| Error::io("it is still starting"))?;
        let mut state = lock(&self.state);
        state
            .connection
            .take_if(|connection| connection.peer.ended().is_some());
        if let Some(connection) = &state.connection {
            return Ok(connection.clone());
        }
        let back_off = Duration::from_millis(if state.starts < 2 {
            0
        } else {
            50 << state.starts.min(9)
        });
        let wait = state.last_start.map_or(Duration::ZERO, |start| {
            back_off.saturating_sub(start.elapsed())
        });
        drop(state);
        if !call.sleep(wait) {
            return Err(Error::io(
                "it keeps dying, and has not been started again yet",
            ));
        }
        let opened = Connection::open(&self.runner, &self.program, call).map(Arc::new);
        let mut state = lock(&self.state);
        *state = State {
            connection: opened.as_ref().ok().cloned(),
            last_start: Some(Instant::now()),
            starts: state.starts.saturating_add(1),
        };
        opened
    }

    /// Starts the server and returns its tools, from every page.
    pub(super) fn list(self: &Arc<Self>, access: ModelAccess) -> Result<Vec<Tool>> {
        let call = Call::within(START_TIME);
        let connection = self.connection(&call)?;
        let (mut tools, mut cursors, mut params) = (Vec::new(), HashSet::new(), json!({}));
        loop {
            let page = match connection.request("tools/list", params, &call)? {
                // It has only resources or prompts.
                Err(error) if error.code() == UNKNOWN_METHOD => return Ok(tools),
                page => page.map_err(|error| Error::io(format!("it lists no tools: {error}")))?,
            };
            for entry in page["tools"].as_array().into_iter().flatten() {
                tools.push(self.tool(entry)?.model_access(access));
            }
            match page["nextCursor"].as_str() {
                _ if tools.len().max(cursors.len()) > MAX_TOOLS => {
                    return Err(Error::io(format!(
                        "it lists more than {MAX_TOOLS} tools or pages"
                    )));
                }
                Some(cursor) if cursors.insert(cursor.to_owned()) => {
                    params = json!({"cursor": cursor})
                }
                Some(cursor) => {
                    return Err(Error::io(format!(
                        "its list of tools does not end: the cursor {cursor:?} came twice"
                    )));
                }
                None => return Ok(tools),
            }
        }
    }

    fn tool(self: &Arc<Self>, entry: &Value) -> Result<Tool> {
        let name = entry["name"]
            .as_str()
            .ok_or_else(|| Error::io("it lists a tool without a name"))?
            .to_owned();
        let server = self.clone();
        let tool = Tool::new(
            &self.namespace,
            legal_name(&name),
            move |arguments: Option<serde_json::Map<_, _>>, call: &Call| {
                let params = json!({"name": name, "arguments": arguments.unwrap_or_default()});
                let answer = server
                    .connection(call)
                    .and_then(|connection| connection.request("tools/call", params, call));
                let answer =
                    answer.context(format_args!("the MCP server {} failed", server.namespace))?;
                lock(&server.state).starts = 0;
                let failure = |error: RpcError| {
                    ToolError::new(error.message())
                        .code(error.code().to_string())
                        .details(error.data().clone())
                };
                convert(answer.map_err(failure)?)
            },
        );
        let schema = entry
            .get("inputSchema")
            .filter(|schema| !schema.is_null())
            .cloned()
            .unwrap_or(json!({"type": "object"}));
        let description = entry["description"]
            .as_str()
            .or(entry["title"].as_str())
            .unwrap_or_default();
        Ok(tool
            .description(description)
            .input_schema(schema)
            .output_schema(entry["outputSchema"].clone()))
    }
}

/// An MCP result as a tool's output or error.
fn convert(mut result: Value) -> Result<Value, ToolError> {
    if result["resultType"]
        .as_str()
        .is_some_and(|kind| kind != "complete")
    {
        return Err(ToolError::new(
            "the tool asks its client for input, which this host does not give",
        ));
    }
    let structured = result
        .get_mut("structuredContent")
        .map(Value::take)
        .unwrap_or_default();
    let parts = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    let text = parts.iter().map(describe).collect::<Vec<_>>().join("\n");
    match structured {
        _ if result["isError"] == true => Err(ToolError::new(if text.is_empty() {
            "the tool failed"
        } else {
            &text
        })
        .details(structured)),
        Value::Null => Ok(text.into()),
        _ if repeats(parts, &structured) => Ok(structured),
        _ => Ok(json!({"structuredContent": structured, "content": text})),
    }
}

/// The specification has a server repeat structured content as one text. Python's SDK repeats a list
/// item by item. Anything else is content of its own.
fn repeats(parts: &[Value], structured: &Value) -> bool {
    let items = structured["result"].as_array().map(Vec::len);
    parts.iter().all(|part| part["type"] == "text")
        && (parts.len() <= 1 || items == Some(parts.len()))
}

fn describe(part: &Value) -> String {
    let (kind, body) = (
        part["type"].as_str().unwrap_or("content"),
        part.get("resource").unwrap_or(part),
    );
    if let ("text", Some(text)) = (kind, body["text"].as_str()) {
        return text.into();
    }
    let size = body["data"]
        .as_str()
        .or(body["blob"].as_str())
        .map(|data| format!("{} bytes", data.trim_end_matches('=').len() * 3 / 4));
    let facts: Vec<_> = [
        body["uri"].as_str(),
        body["mimeType"].as_str(),
        size.as_deref(),
    ]
    .into_iter()
    .flatten()
    .collect();
    format!(
        "[{kind}: {}]{}",
        facts.join(", "),
        body["text"]
            .as_str()
            .map(|text| format!("\n{text}"))
            .unwrap_or_default()
    )
}

/// Closes each server's input, as the specification asks, and gives them a second to leave.
pub(super) fn close_all(servers: &[Arc<Server>]) {
    let connections: Vec<_> = servers
        .iter()
        .filter_map(|server| lock(&server.state).connection.take())
        .collect();
    connections
        .iter()
        .for_each(|connection| connection.peer.finish());
    let deadline = after(Duration::from_secs(1));
    for connection in connections {
        let _ = connection.gone.recv_deadline(deadline);
    }
}
