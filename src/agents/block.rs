//! A block of text, which Codex, ACP and MCP all spell the same way.

use serde_json::{Value, json};

pub(super) fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}
