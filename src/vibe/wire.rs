//! The parameters of the agent socket's four methods. Unknown fields are ignored.

use serde::Deserialize;
use serde_json::value::RawValue;
use std::path::PathBuf;

pub(crate) const VERSION: i64 = 2;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Initialize {
    pub(crate) protocol_version: i64,
    pub(crate) vibe_version: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Execute {
    pub(crate) command: String,
    pub(crate) cwd: PathBuf,
    pub(crate) timeout: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ReadFile {
    pub(crate) path: PathBuf,
    pub(crate) max_bytes: u64,
}

#[derive(Deserialize)]
pub(crate) struct CallTool<Caller> {
    pub(crate) name: String,
    pub(crate) input: Option<Box<RawValue>>,
    pub(crate) caller: Option<Caller>,
}
