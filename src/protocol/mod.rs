//! JSON-RPC 2.0 on lines: the envelope, the agent socket's wire types, its client, and a two-way peer.

mod client;
#[cfg(any(feature = "mcp", feature = "codex", feature = "acp"))]
pub(crate) mod peer;

pub use client::Client;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use std::io::{self, Write};

pub(crate) const PARSE_ERROR: i64 = -32700;
pub(crate) const INVALID_REQUEST: i64 = -32600;
pub(crate) const UNKNOWN_METHOD: i64 = -32601;
pub(crate) const INVALID_PARAMS: i64 = -32602;
pub(crate) const BROKEN: i64 = -32603;
pub(crate) const TIMED_OUT: i64 = -32001;
pub(crate) const ABORTED: i64 = -32002;

/// The revisions of MCP that open with `initialize`, newest first. Their tool calls are alike.
#[cfg(any(feature = "mcp", feature = "acp"))]
pub(crate) const MCP_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/// How we introduce ourselves to a peer.
#[cfg(any(feature = "mcp", feature = "codex", feature = "acp"))]
pub(crate) fn identity() -> Value {
    serde_json::json!({"name": "agent-socket", "version": env!("CARGO_PKG_VERSION")})
}

const MAX_DEPTH: usize = 128;
const MAX_ID_BYTES: usize = 1024;

/// The error in a JSON-RPC reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RpcError {
    code: i64,
    message: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    data: Value,
}

impl RpcError {
    pub(crate) fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: Value::Null,
        }
    }

    pub(crate) fn with_data(self, data: Value) -> Self {
        Self { data, ..self }
    }

    /// The code: -32001 for a timeout, -32002 for an abort, or one of JSON-RPC's own.
    pub fn code(&self) -> i64 {
        self.code
    }

    /// The cause, for people.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Further facts, or null.
    pub fn data(&self) -> &Value {
        &self.data
    }
}

impl std::fmt::Display for RpcError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} ({})", self.message, self.code)
    }
}

impl std::error::Error for RpcError {}

/// A request whose parts are still text, so that its size in memory is its size on the wire.
pub(crate) struct Request<'a> {
    /// `None` for a notification.
    pub(crate) id: Option<&'a RawValue>,
    pub(crate) method: String,
    params: &'a str,
}

fn present<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(from).map(Some)
}

impl<'a> Request<'a> {
    /// A failure comes with the id to answer it under.
    pub(crate) fn parse(line: &'a [u8]) -> Result<Self, (&'a RawValue, RpcError)> {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            #[serde(borrow, default, deserialize_with = "present")]
            id: Option<&'a RawValue>,
            jsonrpc: Option<&'a RawValue>,
            method: Option<&'a RawValue>,
            params: Option<&'a RawValue>,
        }
        let nameless = |code, message: String| (RawValue::NULL, RpcError::new(code, message));
        if measure(line).0 > MAX_DEPTH {
            return Err(nameless(
                PARSE_ERROR,
                format!("the request is nested more than {MAX_DEPTH} deep"),
            ));
        }
        let text: &RawValue = crate::stream::from_json(line)
            .map_err(|error| nameless(PARSE_ERROR, format!("the request is not JSON: {error}")))?;
        if !text.get().starts_with('{') {
            return Err(nameless(
                INVALID_REQUEST,
                "a request is one JSON object; batches are not served".into(),
            ));
        }
        let Envelope {
            id,
            jsonrpc,
            method,
            params,
        } = serde_json::from_str(text.get())
            .map_err(|error| nameless(INVALID_REQUEST, error.to_string()))?;
        if id.is_some_and(|id| {
            id.get().starts_with(['{', '[', 't', 'f']) || id.get().len() > MAX_ID_BYTES
        }) {
            return Err(nameless(
                INVALID_REQUEST,
                "\"id\" must be a number or a short string".into(),
            ));
        }
        let string = |raw: Option<&RawValue>| serde_json::from_str::<String>(raw?.get()).ok();
        let invalid = |message| {
            (
                id.unwrap_or(RawValue::NULL),
                RpcError::new(INVALID_REQUEST, message),
            )
        };
        if string(jsonrpc).as_deref() != Some("2.0") {
            return Err(invalid("\"jsonrpc\" must be \"2.0\""));
        }
        let method = string(method).ok_or_else(|| invalid("\"method\" must be a string"))?;
        Ok(Self {
            id,
            method,
            params: params.map_or("{}", RawValue::get),
        })
    }

    pub(crate) fn params<T: Deserialize<'a>>(&self) -> Result<T, RpcError> {
        let parsed = match self.params.starts_with('{') {
            true => serde_json::from_str(self.params)
                .map_err(|error| format!("{error:.300}", error = error.to_string())),
            false => Err("they must be an object".into()),
        };
        parsed.map_err(|cause| {
            RpcError::new(
                INVALID_PARAMS,
                format!("bad params for {}: {cause}", self.method),
            )
        })
    }
}

/// How deep JSON is nested, and about how much memory it would take as a `Value`.
fn measure(json: &[u8]) -> (usize, usize) {
    let (mut depth, mut deepest, mut weight, mut in_string, mut escaped) =
        (0usize, 0, json.len(), false, false);
    for &byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'"' => in_string = !in_string,
            b'\\' => escaped = in_string,
            _ if in_string => {}
            b'[' | b'{' => {
                (depth, deepest, weight) = (depth + 1, deepest.max(depth + 1), weight + 640)
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => weight += 64,
            _ => {}
        }
    }
    (deepest, weight)
}

/// Writes a reply line. `body` writes the value of `member`, which is `result` or `error`.
pub(crate) fn write_reply<W: Write>(
    to: &mut W,
    id: &RawValue,
    member: &str,
    body: impl FnOnce(&mut W) -> io::Result<()>,
) -> io::Result<()> {
    write!(to, r#"{{"jsonrpc":"2.0","id":{id},"{member}":"#)?;
    body(to)?;
    to.write_all(b"}\n")?;
    to.flush()
}
