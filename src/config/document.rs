//! A config's keys as they were written: in a file, and then by [`Config::set`](super::Config::set).

use super::explain::Mistake;
use super::keys::Keys;
use super::{file, jsonc};
use crate::error::{Error, Result};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Each key at the top, with its value as text, which keeps the order of `mcpServers`.
type Values = BTreeMap<String, Box<RawValue>>;

#[derive(Clone, Default)]
pub(super) struct Document {
    values: Values,
    /// Those of them whose values are not the file's.
    replaced: BTreeSet<String>,
    /// The absolute path of the file, if it was a regular file.
    file: Option<PathBuf>,
}

impl Document {
    pub(super) fn read(file: &Path) -> Result<Self> {
        let bytes = file::read(file)?;

        // The keys are checked here, because only the file's own text has the line of a mistake.
        let parsed = jsonc::parse::<Keys>(&bytes).and_then(|_| jsonc::parse(&bytes));
        let values: Values = parsed.map_err(|mistake| {
            let error = file::blame(file, &mistake);
            if is_another_clients(&bytes, &mistake) {
                return error
                    .help("if this is another MCP client's file, name it with --mcp-config");
            }
            error
        })?;

        let with_usual_name = |(key, value): (String, _)| (usual_name(&key).to_owned(), value);
        let values = values.into_iter().map(with_usual_name).collect();

        let mut document = Self {
            values,
            ..Self::default()
        };
        // One that comes through a pipe has no folder, and nothing to hide.
        if file.is_file() {
            document.file = Some(std::path::absolute(file)?);
        }
        Ok(document)
    }

    /// Replaces a key at the top, or with `outer.inner` one key of the object `outer`.
    pub(super) fn set(&mut self, key: &str, value: Value) -> Result<()> {
        let (top, value) = match key.split_once('.') {
            Some((outer, inner)) => (outer, self.with_inner_key(outer, inner, value)?),
            None => (key, value),
        };

        let top = usual_name(top);
        let text = to_raw_value(&value).map_err(cause_of)?;
        self.values.insert(top.into(), text);
        self.replaced.insert(top.into());
        Ok(())
    }

    fn with_inner_key(&self, outer: &str, inner: &str, value: Value) -> Result<Value> {
        let written = self
            .values
            .get(usual_name(outer))
            .map_or("null", |text| text.get());
        let mut object = match serde_json::from_str(written).map_err(cause_of)? {
            Value::Object(object) => object,
            Value::Null => serde_json::Map::new(),
            _ => return Err(Error::invalid(format!("{outer:?} is not an object"))),
        };

        object.insert(inner.into(), value);
        Ok(object.into())
    }

    /// The keys, with their paths as they were written.
    pub(super) fn parse(&self) -> Result<Keys> {
        let text = serde_json::to_string(&self.values).map_err(cause_of)?;
        let mut keys: Keys = serde_json::from_str(&text).map_err(cause_of)?;
        keys.file = self.file.clone();
        Ok(keys)
    }

    /// Where a relative path in this key starts. An empty path is the current folder.
    pub(super) fn folder_for(&self, key: &str) -> &Path {
        match self.file.as_deref().and_then(Path::parent) {
            Some(folder) if !self.replaced.contains(key) => folder,
            _ => Path::new(""),
        }
    }
}

/// Without a line, since nobody has seen the text that it would count in.
fn cause_of(error: serde_json::Error) -> Error {
    Error::invalid(Mistake::from(error).cause)
}

/// `servers` is another name for `mcpServers`, so setting one replaces the other.
fn usual_name(key: &str) -> &str {
    if key == "servers" { "mcpServers" } else { key }
}

/// Whether the file has MCP servers, and its mistake is a key beside them that we do not know.
fn is_another_clients(bytes: &[u8], mistake: &Mistake) -> bool {
    let values: Values = jsonc::parse(bytes).unwrap_or_default();
    let is_unknown = |key: &String| mistake.cause.starts_with(&format!("unknown key {key:?}"));

    values.keys().any(|key| usual_name(key) == "mcpServers") && values.keys().any(is_unknown)
}
