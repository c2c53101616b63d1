//! The JSON-RPC messages that we send to one TUI. Sending never waits.

use crate::error::Error;
use crate::host::RawAnswer;
use crate::net::websocket::{CloseCode, Outbox};
use crate::protocol::INVALID_REQUEST;
use crate::protocol::peer::{Trace, write_trace};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

pub(super) struct Wire {
    outbox: Outbox,
    trace: Trace,
    /// An app-server says nothing before it has answered `initialize`.
    is_initialized: AtomicBool,
}

impl Wire {
    pub(super) fn new(outbox: Outbox, trace: Trace) -> Self {
        Self {
            outbox,
            trace,
            is_initialized: AtomicBool::new(false),
        }
    }

    pub(super) fn set_initialized(&self) {
        self.is_initialized.store(true, SeqCst);
    }

    pub(super) fn reply(&self, id: &Value, answer: RawAnswer) {
        self.send(&match answer {
            Ok(result) => json!({"id": id, "result": result}),
            Err(error) => json!({"id": id, "error": error}),
        });
    }

    pub(super) fn notify(&self, method: &str, params: &Value) {
        if self.is_initialized.load(SeqCst) {
            self.send(&json!({"method": method, "params": params}));
        }
    }

    pub(super) fn request(&self, id: &str, method: &str, params: Value) {
        self.send(&json!({"id": id, "method": method, "params": params}));
    }

    pub(super) fn close(&self, reason: &'static str) {
        self.outbox.close(CloseCode::Normal, reason);
    }

    pub(super) fn trace(&self, direction: char, message: &Value) {
        if self.trace.is_some() {
            write_trace(&self.trace, direction, format!("{message}\n").as_bytes());
        }
    }

    fn send(&self, message: &Value) {
        self.trace('>', message);
        self.outbox.send(&message.to_string());
    }
}

/// The `error` of a reply. The TUI shows the message as if it came from Codex.
pub(super) fn rpc_error(code: i64, message: &str) -> Value {
    json!({"code": code, "message": format!("agent-socket: {message}")})
}

/// The same for a refusal of the queue's, with the code that the control socket would give.
pub(super) fn refused(error: Error) -> Value {
    let mut refusal = rpc_error(INVALID_REQUEST, &error.to_string());
    refusal["data"] = json!({"code": error.code()});
    refusal
}
