//! The agent's process, and the JSON-RPC peer on its stdio.

use crate::call::{Call, after};
use crate::error::Result;
use crate::process::{Job, REPLY_TIMEOUT, Runner, Service};
use crate::protocol::peer::{Message, Peer, Trace};
use crossbeam_channel::Receiver;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(super) struct AgentProcess {
    pub(super) peer: Arc<Peer>,
    /// Its requests and notifications. The channel disconnects once the process is gone.
    pub(super) incoming: Receiver<Message>,
    /// Cancelling it ends the peer's reader, which kills the process and its tree.
    lifetime: Arc<Call>,
}

impl AgentProcess {
    pub(super) fn start(runner: &Arc<Runner>, job: &Job, trace: Trace) -> Result<Self> {
        let (service, stdin, lifetime) = Service::start(runner, job)?;
        let (peer, incoming) = Peer::start(service, stdin, trace)?;

        Ok(Self {
            peer: Arc::new(peer),
            incoming,
            lifetime,
        })
    }

    /// Why it is gone, once it is.
    pub(super) fn why_gone(&self) -> String {
        self.peer.ended().unwrap_or_default()
    }

    /// Has it killed, and does not wait for that.
    pub(super) fn kill(&self) {
        self.lifetime.cancel();
    }

    /// Ends it by closing its input, and after `grace` by force.
    pub(super) fn end(&self, grace: Duration) {
        self.peer.finish();

        // An agent may wait for the answers to its last requests before it exits.
        let deadline = after(grace);
        while Instant::now() < deadline {
            let Ok(message) = self.incoming.recv_deadline(deadline) else {
                break;
            };
            self.peer.decline(message);
        }

        self.kill();

        // The reader kills the agent's tree before it lets the channel go.
        while self.incoming.recv_timeout(REPLY_TIMEOUT).is_ok() {}
    }
}
