//! The owner's tools as an MCP server, on a socket inside the sandbox that the shim connects to.

use super::gateway::Gateway;
use super::prompt::Prompt;
use crate::call::Call;
use crate::error::Result;
use crate::plan::{Job, REPLY_TIMEOUT};
use crate::protocol::peer::{Message, Peer, Trace};
use crate::protocol::{INVALID_PARAMS, MCP_VERSIONS, RpcError, identity};
use crate::sandbox::LocalHandle;
use crate::stream::Acceptor;
use crate::sys::fd::{self, Watch};
use crossbeam_channel::{select, tick};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::PipeWriter;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(super) const NAME: &str = "host";
/// Progress keeps an agent's own timeout from running out.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Server {
    /// As seen from inside.
    pub(super) path: PathBuf,
    pub(super) tools: Vec<String>,
    _acceptor: Acceptor,
}

struct Shared {
    gateway: Arc<Gateway>,
    listing: Value,
    /// From the MCP name to ours.
    names: HashMap<String, String>,
    trace: Trace,
}

impl Server {
    pub(super) fn start(sandbox: &LocalHandle, prompt: &Prompt) -> Result<Self> {
        let tools = prompt
            .gateway
            .tools(|tool| format!("{}_{}", tool.namespace, tool.name))?;
        let declare = |(name, tool): &(String, &crate::Tool)| {
            let mut schema = tool.input_schema.clone();
            schema["type"] = "object".into();
            json!({"name": name, "description": tool.description, "inputSchema": schema})
        };
        let shared = Shared {
            listing: json!({"tools": tools.iter().map(declare).collect::<Vec<_>>()}),
            names: tools
                .iter()
                .map(|(name, tool)| (name.clone(), tool.full_name()))
                .collect(),
            gateway: prompt.gateway.clone(),
            trace: prompt.trace("tools"),
        };
        // A new name for each run, since an agent may cache the tools of a server by its arguments.
        let folder = sandbox
            .env()
            .get(std::ffi::OsStr::new("TMPDIR"))
            .map_or(Path::new("/tmp"), Path::new);
        let path = folder.join(format!("tools-{:016x}", crate::sys::random()?));
        let listener = UnixListener::from(
            sandbox
                .runner()
                .fetch(&Job::ListenUnix(path.clone()), &Call::within(REPLY_TIMEOUT))?,
        );
        let tools = shared.names.keys().cloned().collect();
        Ok(Self {
            path,
            tools,
            _acceptor: Acceptor::start("tools", listener, 16, move |stream, _| {
                drop(shared.serve(stream))
            })?,
        })
    }
}

fn is_closed(pipe: &impl AsFd) -> bool {
    fd::is_ready(Watch::closed(Some(pipe.as_fd())))
}

impl Shared {
    fn serve(&self, stream: UnixStream) -> std::io::Result<()> {
        let (peer, incoming) = Peer::start(stream.try_clone()?, stream, self.trace.clone())?;
        let peer = Arc::new(peer);
        // Each open call's id, its progress token, and a pipe whose closing cancels it.
        let (mut open, ticks, mut progress) = (
            Vec::<(Value, Value, PipeWriter)>::new(),
            tick(PROGRESS_INTERVAL),
            0u64,
        );
        loop {
            let message = select! {
                recv(incoming) -> message => Some(message),
                recv(ticks) -> _ => None,
            };
            open.retain(|(.., pipe)| !is_closed(pipe) && !is_closed(&self.gateway.over));
            let Some(message) = message else {
                progress += 1;
                let tokens = open
                    .iter()
                    .map(|(_, token, _)| token)
                    .filter(|token| !token.is_null());
                tokens.for_each(|token| {
                    peer.notify(
                        "notifications/progress",
                        json!({"progressToken": token, "progress": progress}),
                    )
                });
                continue;
            };
            let Ok(Message {
                id,
                method,
                params,
                weight,
            }) = message
            else {
                return Ok(());
            };
            match (method.as_str(), id) {
                ("initialize", Some(id)) => {
                    let version = MCP_VERSIONS
                        .into_iter()
                        .find(|version| params["protocolVersion"] == *version)
                        .unwrap_or(MCP_VERSIONS[0]);
                    peer.reply(id, Ok(json!({"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": identity()})));
                }
                ("ping", Some(id)) => peer.reply(id, Ok(json!({}))),
                ("tools/list", Some(id)) => peer.reply(id, Ok(self.listing.clone())),
                ("tools/call", Some(id)) => {
                    let Some(name) = params["name"]
                        .as_str()
                        .and_then(|name| self.names.get(name))
                        .cloned()
                    else {
                        peer.reply(
                            id,
                            Err(RpcError::new(INVALID_PARAMS, "there is no such tool")),
                        );
                        continue;
                    };
                    let (hangup, pipe) = std::io::pipe()?;
                    open.push((id.clone(), params["_meta"]["progressToken"].clone(), pipe));
                    self.gateway.serve(&peer, (id, weight), move |gateway| {
                        let result = gateway.call_tool(name, &params["arguments"], Some(hangup.as_fd()));
                        let (failed, text) = (result.is_err(), result.unwrap_or_else(|error| error));
                        // A request that the agent has cancelled gets no answer.
                        (!is_closed(&hangup) || is_closed(&gateway.over))
                            .then(|| Ok(json!({"isError": failed, "content": [{"type": "text", "text": text}]})))
                    });
                }
                ("notifications/cancelled", None) => {
                    open.retain(|(id, ..)| *id != params["requestId"])
                }
                (_, id) => peer.decline(Message {
                    id,
                    method,
                    params,
                    weight,
                }),
            }
        }
    }
}
