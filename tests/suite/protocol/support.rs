//! What the tests of the protocol share.

use crate::common::{Agent, Answer};
use agent_socket::{Call, Tool};
use serde_json::{Value, json};

// The codes are spelt out here, so that a change to the crate's own constants fails a test.
pub const NOT_JSON: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const NO_SUCH_METHOD: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
pub const TIMED_OUT: i64 = -32001;
pub const ABORTED: i64 = -32002;

/// The tool `client.echo`, which returns its input.
pub fn echo_tool() -> Tool {
    Tool::new("", "echo", |input: Value, _: &Call| Ok(input))
}

/// The handshake, with a field that a later Vibe might add.
pub fn initialize(agent: &Agent, version: i64) -> Answer {
    let params = json!({"protocolVersion": version, "vibeVersion": "3.0.3", "more": true});
    agent.call("agent/initialize", params)
}

/// A read whose answer matters, and not its file.
pub fn read_any_file(agent: &Agent) -> Answer {
    agent.call("sandbox/readFile", json!({"path": "/x", "maxBytes": 1}))
}
