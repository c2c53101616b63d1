//! What we say of ourselves when a conversation with a peer opens.

use serde_json::{Value, json};

/// The revisions of MCP that open with `initialize`, newest first. Their tool calls are alike.
pub(crate) const MCP_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/// How we introduce ourselves.
pub(crate) fn identity() -> Value {
    json!({"name": "agent-socket", "version": env!("CARGO_PKG_VERSION")})
}
