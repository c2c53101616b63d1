//! One life of a server's process: its handshake, its requests and its end.

use crate::call::Call;
use crate::error::{Error, Result};
use crate::process::{Program, Runner, Service};
use crate::protocol::peer::{Answer, Message, Peer};
use crate::protocol::{MCP_VERSIONS, RpcError, identity};
use crate::sys;
use crossbeam_channel::{Receiver, bounded, select};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Instant;

/// The revision without a handshake, in which each request names it.
const STATELESS_VERSION: &str = "2026-07-28";

/// Dropping it kills the process's tree.
pub(super) struct Connection {
    peer: Arc<Peer>,
    /// The process lives until this is cancelled.
    life: Arc<Call>,
    /// Disconnects once the process is gone.
    gone: Receiver<()>,
    is_stateless: bool,
}

impl Connection {
    /// Starts the process, and agrees on a revision with it.
    pub(super) fn open(runner: &Arc<Runner>, program: &Program, call: &Call) -> Result<Self> {
        let (service, stdin, life) = Service::start(runner, &program.job()?)?;
        let (peer, incoming) = Peer::start(service, stdin, None)?;
        let peer = Arc::new(peer);
        let (alive, gone) = bounded(0);

        // Made before anything else can fail, so that a failure ends the process.
        let mut connection = Self {
            peer: Arc::clone(&peer),
            life,
            gone,
            is_stateless: false,
        };

        sys::thread("mcp", move || {
            for message in incoming {
                serve(&peer, message);
            }
            drop(alive);
        })?;

        connection.shake_hands(call)?;
        Ok(connection)
    }

    fn shake_hands(&mut self, call: &Call) -> Result<()> {
        let hello = json!({
            "protocolVersion": MCP_VERSIONS[0],
            "capabilities": {},
            "clientInfo": identity(),
        });
        let reply = match self.request("initialize", hello, call)? {
            Ok(reply) => reply,
            Err(refusal) => return self.fall_back_to_stateless(&refusal, call),
        };

        let version = &reply["protocolVersion"];
        if !MCP_VERSIONS.iter().any(|known| version == known) {
            let cause = format!("it speaks protocol version {version}, which we do not");
            return Err(Error::io(cause));
        }

        self.peer.notify("notifications/initialized", json!({}));
        Ok(())
    }

    /// A server that refuses `initialize` may speak only the revision that has none.
    fn fall_back_to_stateless(&mut self, refusal: &RpcError, call: &Call) -> Result<()> {
        self.is_stateless = true;
        let answer = self.request("server/discover", json!({}), call)?;
        let offer = answer.unwrap_or_default();

        let versions = offer["supportedVersions"].as_array();
        if !versions.is_some_and(|versions| versions.contains(&STATELESS_VERSION.into())) {
            return Err(Error::io(format!("it refused the handshake: {refusal}")));
        }
        Ok(())
    }

    /// The outer error means that no answer came; the inner one is the server's.
    pub(super) fn request(&self, method: &str, mut params: Value, call: &Call) -> Result<Answer> {
        if self.is_stateless {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS_VERSION,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": identity(),
            });
        }

        let pending = self.peer.request(method, params, call.deadline());
        select! {
            recv(pending.answer) -> answer => {
                return answer.map_err(|_| Error::io(self.peer.ended().unwrap_or_default()));
            }
            recv(call.cancelled()) -> _ => {}
            default(call.remaining()) => {}
        }

        // The specification forbids cancelling the handshake.
        if method != "initialize" {
            let params = json!({"requestId": pending.id, "reason": "the caller no longer waits"});
            self.peer.notify("notifications/cancelled", params);
        }
        Err(Error::io(format!("it did not answer {method} in time")))
    }

    pub(super) fn has_ended(&self) -> bool {
        self.peer.ended().is_some()
    }

    pub(super) fn close_input(&self) {
        self.peer.finish();
    }

    pub(super) fn wait_until_gone(&self, deadline: Instant) {
        let _ = self.gone.recv_deadline(deadline);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.life.cancel();
    }
}

/// We offer a server no capabilities, so all that it may ask for is a ping.
fn serve(peer: &Peer, message: Message) {
    match message.id {
        Some(id) if message.method == "ping" => peer.reply(id, Ok(json!({}))),
        _ => peer.decline(message),
    }
}
