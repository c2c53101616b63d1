//! A reply's line, and the error that it may carry.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use std::fmt;
use std::io::{self, Write};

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

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({})", self.message, self.code)
    }
}

impl std::error::Error for RpcError {}

/// Writes a reply line. `body` writes the value of `member`, which is `result` or `error`, so that
/// a large one need not be held in memory.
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
