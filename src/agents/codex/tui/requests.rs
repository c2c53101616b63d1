//! All that a TUI may ask, and what is kept of each request.
//!
//! The app-server runs outside the sandbox, and would run commands, write files and change its own
//! settings for a client. So a method or a field that is not named here never reaches it.

use super::thread::Thread;
use super::wire::rpc_error;
use crate::protocol::{INVALID_PARAMS, UNKNOWN_METHOD};
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    Initialize,
    StartThread,
    Unsubscribe,
    StartTurn,
    Steer,
    Interrupt,
    ShellCommand,
    Resume,
    Compact,
    /// It only reads, and goes to Codex.
    Read,
}

/// What becomes of one field of a request.
enum Field {
    Kept(&'static str),
    /// It must be there, and name our thread.
    OurThread,
    /// A folder of the TUI's choice. If there is one, the workspace takes its place.
    Folder(&'static str),
    /// The same for a list of them.
    Folders(&'static str),
}

#[rustfmt::skip]
fn look_up(name: &str) -> Option<(Method, &'static [Field])> {
    use Field::*;
    use Method::*;

    Some(match name {
        "initialize" => (Initialize, &[]),
        "thread/start" => (StartThread, &[Kept("ephemeral")]),
        "thread/unsubscribe" => (Unsubscribe, &[]),
        "thread/shellCommand" => (ShellCommand, &[OurThread]),

        "turn/start" => (StartTurn, &[
            OurThread, Kept("input"), Kept("model"), Kept("effort"), Kept("collaborationMode"),
            Kept("clientUserMessageId"),
        ]),
        "turn/steer" => (Steer, &[OurThread, Kept("input"), Kept("expectedTurnId")]),
        "turn/interrupt" => (Interrupt, &[OurThread, Kept("turnId")]),

        "thread/resume" => (Resume, &[OurThread, Kept("excludeTurns")]),
        "thread/compact/start" => (Compact, &[OurThread]),
        "thread/read" => (Read, &[OurThread, Kept("includeTurns")]),
        "thread/turns/list" => (Read, &[
            OurThread, Kept("cursor"), Kept("limit"), Kept("sortDirection"), Kept("itemsView"),
        ]),
        "thread/items/list" => (Read, &[
            OurThread, Kept("turnId"), Kept("cursor"), Kept("limit"), Kept("sortDirection"),
            Kept("deferOutput"),
        ]),
        "thread/goal/get" => (Read, &[OurThread]),

        "account/read" | "configRequirements/read" | "collaborationMode/list" => (Read, &[]),
        "model/list" => (Read, &[
            Kept("modelProvider"), Kept("cursor"), Kept("limit"), Kept("includeHidden"),
        ]),
        "config/read" => (Read, &[Kept("includeLayers"), Folder("cwd")]),
        "skills/list" => (Read, &[Kept("forceReload"), Folders("cwds")]),
        "fuzzyFileSearch" => (Read, &[Kept("query"), Kept("cancellationToken"), Folders("roots")]),
        _ => return None,
    })
}

/// Returns what the request is and what is left of its params, or the error to answer with.
pub(super) fn admit(thread: &Thread, name: &str, given: &Value) -> Result<(Method, Value), Value> {
    let Some((method, fields)) = look_up(name) else {
        return Err(not_offered(name));
    };

    let mut params = Map::new();
    for field in fields {
        let (key, value) = match *field {
            Field::OurThread if !thread.is_named_in(given) => {
                return Err(rpc_error(INVALID_PARAMS, "that is not this conversation"));
            }
            Field::OurThread => ("threadId", given["threadId"].clone()),
            Field::Kept(key) => (key, given[key].clone()),
            Field::Folder(key) => (key, json!(thread.workspace.to_str())),
            Field::Folders(key) => (key, json!([thread.workspace.to_str()])),
        };
        if !given[key].is_null() {
            params.insert(key.into(), value);
        }
    }
    Ok((method, params.into()))
}

pub(super) fn not_offered(what: &str) -> Value {
    rpc_error(UNKNOWN_METHOD, &format!("{what:.80} is not offered"))
}
