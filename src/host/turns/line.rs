//! The way to the live agent for clients that speak its own protocol. Nothing here meets the gate
//! or the journal, so whoever uses it must choose what may pass.

use crate::error::{Code, Error, Result};
use crate::process::Program;
use crate::sys::lock;
use serde_json::{Map, Value};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

/// The `result` or the `error` of a JSON-RPC reply.
pub(crate) type RawAnswer = Result<Value, Value>;
/// Sends a method with its params, and waits so long for the answer.
type Ask = Arc<dyn Fn(&str, Value, Duration) -> Option<RawAnswer> + Send + Sync>;
/// Hears a notification's method and params.
type Hear = Box<dyn FnMut(&str, &Value) + Send>;

/// The way in for the agent's own TUI.
pub(crate) trait Tui: Send + Sync {
    /// Opens the socket, unless it is open. From then on, approvals wait for a TUI.
    fn listen(&self) -> Result<()>;

    /// What attaches to the socket.
    fn program(&self) -> Result<Program>;

    /// Removes the socket for good.
    fn close(&self);
}

#[derive(Default)]
pub(crate) struct AgentLine {
    tui: Mutex<Option<Weak<dyn Tui>>>,
    ask: Mutex<Option<Ask>>,
    listeners: Mutex<Vec<Hear>>,
    opening: Mutex<Map<String, Value>>,
}

/// For the thread that owns the agent.
impl AgentLine {
    pub(crate) fn connect(&self, ask: Ask) {
        *lock(&self.ask) = Some(ask);
    }

    pub(crate) fn offer_tui(&self, tui: Weak<dyn Tui>) {
        *lock(&self.tui) = Some(tui);
    }

    pub(crate) fn offered_tui(&self) -> Option<Arc<dyn Tui>> {
        lock(&self.tui).as_ref()?.upgrade()
    }

    pub(super) fn disconnect(&self) {
        *lock(&self.ask) = None;
        lock(&self.listeners).clear();
    }

    pub(crate) fn tell(&self, method: &str, params: &Value) {
        for hear in lock(&self.listeners).iter_mut() {
            hear(method, params);
        }
    }

    pub(crate) fn note_opening(&self, name: &str, value: Value) {
        lock(&self.opening).insert(name.into(), value);
    }
}

impl AgentLine {
    /// Sends the agent a request from any thread, in a turn or between two.
    pub(crate) fn ask(&self, method: &str, params: Value, timeout: Duration) -> Result<RawAnswer> {
        let Some(ask) = lock(&self.ask).clone() else {
            return Err(Error::refusal(Code::Closed, "the agent is not running"));
        };
        ask(method, params, timeout)
            .ok_or_else(|| Error::io(format!("the agent did not answer {method}")))
    }

    /// `hear` runs on the thread that owns the agent, so it must not wait or use this line.
    pub(crate) fn listen(&self, hear: Hear) {
        lock(&self.listeners).push(hear);
    }

    /// The result of a request of our opening, by its method.
    pub(crate) fn opening(&self, name: &str) -> Option<Value> {
        lock(&self.opening).get(name).cloned()
    }
}
