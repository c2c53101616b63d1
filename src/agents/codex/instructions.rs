//! The instructions that a thread of Codex's is opened with.

use crate::action::{Action, FileAccess, Via};
use crate::call::{Call, after};
use crate::host::{CallRequest, Gate, Lane};
use crate::process::REPLY_TIMEOUT;
use crate::protocol::peer::Peer;
use crate::sandbox::LocalHandle;
use serde_json::json;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

/// The first of these that can be read is used.
const PROJECT_FILES: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];
const MAX_FILE_BYTES: u64 = 64 << 10;
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// The host's instructions, and then the workspace's, which Codex leaves unread in a project that
/// it distrusts.
pub(super) fn instructions(gate: &Gate, sandbox: &LocalHandle) -> Option<String> {
    let mut texts = Vec::from_iter(gate.instructions());

    for name in PROJECT_FILES {
        if let Some(text) = read_through_gate(gate, sandbox, sandbox.workspace().join(name)) {
            texts.push(text);
            break;
        }
    }

    if texts.is_empty() {
        return None;
    }
    Some(texts.join("\n\n"))
}

/// A thread with a past keeps the instructions that it began with, but its sandbox may be another
/// now. So the paragraph about that is added to its history.
pub(super) fn renew_paragraph(gate: &Gate, codex: &Peer, thread: &str) {
    let Some(paragraph) = gate.paragraph() else {
        return;
    };
    let content = json!([{"type": "input_text", "text": paragraph}]);
    let message = json!({"type": "message", "role": "developer", "content": content});
    let params = json!({"threadId": thread, "items": [message]});

    // Codex takes a thread's requests in order. One that lacks this method can still work.
    let _ = codex.request("thread/inject_items", params, after(REPLY_TIMEOUT));
}

/// The model will see the text, so the file is read as the sandbox sees it, and meets the rules.
fn read_through_gate(gate: &Gate, sandbox: &LocalHandle, path: PathBuf) -> Option<String> {
    // A file that is not there is worth neither a record nor a question to the owner.
    if sandbox.open(&path, &Call::within(REPLY_TIMEOUT)).is_err() {
        return None;
    }

    let action = Action::on_file(FileAccess::Read, Via::ReadFile, &path);
    let request = CallRequest::new(action, Lane::Short, READ_TIMEOUT).into_routine();
    let Ok(Some(file)) = gate.read_file(request, path, MAX_FILE_BYTES) else {
        return None;
    };

    let mut bytes = Vec::new();
    let mut reader = file.into_reader().take(MAX_FILE_BYTES);
    reader.read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
