//! What the threads between the editor and the agent share, and their way to each side.

use super::images::{Seam, all_without_images, without_images};
use super::schema;
use super::sessions::Sessions;
use super::shape::Shape;
use super::stdio::Stdio;
use crate::agents::exchange::SHORT_REQUEST_TIMEOUT;
use crate::agents::stops::Stopper;
use crate::agents::turn_end::TurnEnd;
use crate::agents::wiring::{Warn, Wiring};
use crate::call::after;
use crate::error::Error;
use crate::host::TurnQueue;
use crate::outcome::FailureKind;
use crate::protocol::peer::{Answer, Peer};
use crate::protocol::{BROKEN, INVALID_PARAMS, RpcError};
use crate::sandbox::LocalHandle;
use crate::stream::{Quota, Share};
use crate::sys::{self, lock};
use serde_json::{Value, json};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

/// The memory that open requests may hold between them.
const MAX_TOTAL_WEIGHT: usize = 256 << 20;
/// Each counts as this much at least, for its thread.
const MIN_WEIGHT: usize = 2 << 20;
/// How long the editor has for our last words.
const LAST_WORDS_TIME: Duration = Duration::from_secs(3);

pub(super) struct Relay {
    pub(super) stdio: Stdio,
    pub(super) queue: Arc<TurnQueue>,
    pub(super) sandbox: LocalHandle,
    pub(super) mcp_servers: Vec<Value>,
    pub(super) warn: Warn,
    /// The agent's whole answer to `initialize`.
    pub(super) offer: OnceLock<Value>,
    /// The digest of the listing that the agent was checked against.
    pub(super) pin: Option<String>,
    pub(super) seam: Mutex<Seam>,
    sessions: Mutex<Sessions>,
    room: Arc<Quota>,
    stopper: Stopper,
}

impl Relay {
    pub(super) fn new(
        wiring: &Wiring,
        stdio: Stdio,
        sandbox: &LocalHandle,
        mcp_servers: Vec<Value>,
        warn: Warn,
    ) -> Self {
        Self {
            stdio,
            queue: wiring.queue.clone(),
            sandbox: sandbox.clone(),
            mcp_servers,
            warn,
            offer: OnceLock::new(),
            pin: wiring.settings.pin.clone(),
            seam: Mutex::default(),
            sessions: Mutex::default(),
            room: Quota::new(MAX_TOTAL_WEIGHT),
            stopper: wiring.stops.stopper.clone(),
        }
    }

    pub(super) fn editor(&self) -> &Peer {
        &self.stdio.peer
    }

    pub(super) fn sessions(&self) -> MutexGuard<'_, Sessions> {
        lock(&self.sessions)
    }

    /// The agent's result as it came, which is not for the editor until it is [cut](Self::cut).
    pub(super) fn ask_agent(&self, method: &str, params: Value, timeout: Duration) -> Answer {
        self.queue
            .wait_until_open(SHORT_REQUEST_TIMEOUT)
            .map_err(failure)?;
        let answer = self.queue.line.ask(method, params, timeout);
        answer
            .map_err(failure)?
            .map_err(|error| agents_error(&error))
    }

    /// What the editor may have of one of the agent's results.
    pub(super) fn cut(&self, result: &Value) -> Answer {
        self.cut_to(&schema::RESULT, result)
    }

    pub(super) fn cut_to(&self, shape: &Shape, result: &Value) -> Answer {
        if result.is_null() {
            return Ok(json!({}));
        }
        let cut = shape.cut(result, &self.sandbox);
        cut.ok_or_else(|| RpcError::new(BROKEN, "the agent's answer is not ACP"))
    }

    /// Room for a request that holds about so much memory.
    pub(super) fn take_room(&self, weight: usize) -> Result<Share, RpcError> {
        let share = self.room.take(weight.max(MIN_WEIGHT), Instant::now());
        share.ok_or_else(|| RpcError::new(BROKEN, "too many requests are open"))
    }

    /// Does work that waits for the agent, on a thread of its own.
    pub(super) fn spawn(
        self: &Arc<Self>,
        room: Share,
        work: impl FnOnce(&Arc<Self>) + Send + 'static,
    ) -> Result<(), RpcError> {
        let relay = self.clone();
        let started = sys::thread("editor-request", move || {
            work(&relay);
            drop(room);
        });
        started.map(drop).map_err(|error| failure(error.into()))
    }

    /// Ends the agent, and with it the run.
    pub(super) fn fail(&self, kind: FailureKind, cause: String) {
        self.stopper.stop(TurnEnd::failed(kind, cause));
    }

    pub(super) fn finish(&self) {
        let deadline = after(LAST_WORDS_TIME);

        // All the room is free once every request has its reply.
        drop(self.room.take(MAX_TOTAL_WEIGHT, deadline));
        self.stdio.finish(deadline);
    }
}

pub(super) fn invalid(cause: impl Into<String>) -> RpcError {
    RpcError::new(INVALID_PARAMS, cause)
}

pub(super) fn failure(error: Error) -> RpcError {
    RpcError::new(BROKEN, error.to_string())
}

/// An error's data can name things for the editor to do, such as a login. As text it is only shown.
pub(super) fn agents_error(error: &Value) -> RpcError {
    let code = error["code"].as_i64().unwrap_or(BROKEN);
    let message = error["message"].as_str().unwrap_or_default();
    let plain = RpcError::new(code, without_images(message));

    match all_without_images(&error["data"]) {
        data @ (Value::Null | Value::String(_)) => plain.with_data(data),
        data => plain.with_data(json!(data.to_string())),
    }
}
