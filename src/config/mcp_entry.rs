//! Reads the entries of `mcpServers`, which people copy from the configs of other MCP clients.

use super::lenient::{as_keyword, lenient};
use super::nearest::nearest;
use crate::tools::ModelAccess;
use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

const OUR_KEYS: [&str; 8] = [
    "command",
    "args",
    "env",
    "cwd",
    "modelAccess",
    "disabled",
    "enabled",
    "type",
];

/// Other clients' keys that restrict nothing, so that passing over them loses nothing.
const HARMLESS_KEYS: [&str; 13] = [
    "type",
    "transport",
    "transportType",
    "autoApprove",
    "alwaysAllow",
    "trust",
    "timeout",
    "description",
    "name",
    "source",
    "gallery",
    "version",
    "dev",
];

const TRANSPORT_KEYS: [&str; 3] = ["type", "transport", "transportType"];
const STDIO_TRANSPORTS: [&str; 2] = ["stdio", "local"];
const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct McpServer {
    pub(super) command: String,
    pub(super) args: Vec<String>,
    pub(super) env: BTreeMap<String, Value>,
    pub(super) cwd: Option<String>,
    #[serde(deserialize_with = "lenient")]
    pub(super) model_access: ModelAccess,
    #[serde(deserialize_with = "lenient")]
    disabled: bool,
    #[serde(deserialize_with = "lenient")]
    enabled: Option<bool>,
    /// In our own config, the folder of the file that has the entry.
    #[serde(skip)]
    pub(super) folder: PathBuf,
    #[serde(flatten)]
    other_keys: BTreeMap<String, Value>,
}

impl McpServer {
    pub(super) fn is_switched_off(&self) -> bool {
        self.disabled || self.enabled == Some(false)
    }

    /// Why it cannot run here, if it is for another transport.
    pub(super) fn unsupported(&self) -> Option<String> {
        let transport = self.unsupported_transport()?;
        Some(format!(
            "the transport {} is not supported, only stdio; \
             a stdio bridge to it can be named as the command",
            transport.escape_debug()
        ))
    }

    /// For an entry that is to run.
    pub(super) fn check(&self) -> Result<(), String> {
        if let Some(key) = self.unknown_key() {
            let valid = nearest(key, &OUR_KEYS).map_or("", |nearest| nearest.word);
            return Err(format!(
                "unknown key {key:?}; the nearest valid key is {valid:?}"
            ));
        }
        if self.command.is_empty() {
            return Err("it has no \"command\"".into());
        }
        Ok(())
    }

    fn unsupported_transport(&self) -> Option<String> {
        for key in TRANSPORT_KEYS {
            if let Some(transport) = self.other_keys.get(key).and_then(as_keyword)
                && !transport.is_empty()
                && !STDIO_TRANSPORTS.contains(&transport.as_str())
            {
                return Some(transport);
            }
        }

        for key in URL_KEYS {
            if self.other_keys.contains_key(key) {
                return Some("http (url)".into());
            }
        }
        None
    }

    /// A key that may be meant as a restriction, and so must not be passed over.
    fn unknown_key(&self) -> Option<&str> {
        for (key, value) in &self.other_keys {
            let is_empty_list = value.as_array().is_some_and(Vec::is_empty);
            if !is_empty_list && !HARMLESS_KEYS.contains(&key.as_str()) {
                return Some(key);
            }
        }
        None
    }
}

/// The servers by name, in the file's order. Each is checked where it stands, so that a fault has
/// that line.
pub(super) fn checked_servers<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<(String, McpServer)>, D::Error> {
    from.deserialize_map(Servers { are_checked: true })
}

/// For another client's file, where a faulty entry may be one that our config replaces.
#[cfg(feature = "mcp")]
pub(super) fn unchecked_servers<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<(String, McpServer)>, D::Error> {
    from.deserialize_map(Servers { are_checked: false })
}

struct Servers {
    are_checked: bool,
}

impl<'de> Visitor<'de> for Servers {
    type Value = Vec<(String, McpServer)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with an entry for each server")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut servers = Vec::new();
        while let Some((name, server)) = entries.next_entry::<String, McpServer>()? {
            let is_to_run = !server.is_switched_off() && server.unsupported().is_none();
            if self.are_checked
                && is_to_run
                && let Err(fault) = server.check()
            {
                return Err(A::Error::custom(format!("MCP server {name:?}: {fault}")));
            }
            servers.push((name, server));
        }
        Ok(servers)
    }
}
