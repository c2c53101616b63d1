//! The agent socket's four methods and their parameters. Unknown fields are ignored.

use crate::protocol::{INVALID_PARAMS, RpcError};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::path::PathBuf;
use std::time::Duration;

pub(crate) const VERSION: i64 = 2;

pub(super) enum Method {
    Initialize,
    Execute,
    ReadFile,
    CallTool,
}

impl Method {
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "agent/initialize" => Some(Self::Initialize),
            "sandbox/execute" => Some(Self::Execute),
            "sandbox/readFile" => Some(Self::ReadFile),
            "tools/call" => Some(Self::CallTool),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Initialize {
    pub(super) protocol_version: i64,
    pub(super) vibe_version: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Execute {
    /// A line for `sh`.
    pub(super) command: String,
    pub(super) cwd: PathBuf,
    /// In seconds.
    timeout: Option<f64>,
}

impl Execute {
    /// How long the client will wait. With no timeout, or one too large to hold, that is for ever.
    pub(super) fn asked_timeout(&self) -> Result<Duration, RpcError> {
        let Some(seconds) = self.timeout else {
            return Ok(Duration::MAX);
        };
        if seconds < 0.0 {
            let message = "\"timeout\" must not be negative";
            return Err(RpcError::new(INVALID_PARAMS, message));
        }
        Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ReadFile {
    pub(super) path: PathBuf,
    pub(super) max_bytes: u64,
}

#[derive(Deserialize)]
pub(crate) struct CallTool<Caller> {
    /// As `namespace.name`.
    pub(super) name: String,
    /// It stays text, so that its size in memory is its size on the wire.
    pub(super) input: Option<Box<RawValue>>,
    pub(super) caller: Option<Caller>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asked(timeout: Option<f64>) -> Result<Duration, RpcError> {
        let params = Execute {
            command: String::new(),
            cwd: PathBuf::new(),
            timeout,
        };
        params.asked_timeout()
    }

    #[test]
    fn a_timeout_may_be_zero_absent_or_huge_but_not_negative() {
        assert_eq!(asked(Some(0.0)), Ok(Duration::ZERO));
        assert_eq!(asked(Some(1.5)), Ok(Duration::from_millis(1500)));
        assert_eq!(asked(None), Ok(Duration::MAX));
        assert_eq!(asked(Some(1e300)), Ok(Duration::MAX));

        let refusal = RpcError::new(-32602, "\"timeout\" must not be negative");
        assert_eq!(asked(Some(-0.5)), Err(refusal));
    }
}
