//! A config's keys as they were written: in a file, and then by [`Config::set`](super::Config::set).

use super::explain::Mistake;
use super::jsonc;
use super::keys::Keys;
use crate::error::{Context, Error, Result};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

const MAX_MIB: usize = 4;
const MAX_BYTES: usize = MAX_MIB << 20;

#[derive(Clone, Default)]
pub(super) struct Document {
    /// Each key at the top, with its value as text, which keeps the order of `mcpServers`.
    values: BTreeMap<String, Box<RawValue>>,
    /// Those of them whose values are not the file's.
    replaced: BTreeSet<String>,
    /// The absolute path of the file, if it was a regular file.
    file: Option<PathBuf>,
}

impl Document {
    pub(super) fn read(file: &Path) -> Result<Self> {
        let name = file.display();
        let bytes = read_bounded(file).context(format_args!("cannot read the config {name}"))?;
        if bytes.len() > MAX_BYTES {
            return Err(Error::invalid(format!(
                "the config {name} is larger than {MAX_MIB} MiB"
            )));
        }

        // The keys are checked here, because only the file's own text has the line of a mistake.
        let parsed = jsonc::parse::<Keys>(&bytes).and_then(|_| jsonc::parse(&bytes));
        let values = parsed.map_err(|mistake| {
            Error::invalid(format!("{name}, line {}: {}", mistake.line, mistake.cause))
        })?;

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

        let text = to_raw_value(&value).map_err(cause_of)?;
        self.values.insert(top.into(), text);
        self.replaced.insert(top.into());
        Ok(())
    }

    fn with_inner_key(&self, outer: &str, inner: &str, value: Value) -> Result<Value> {
        let written = self.values.get(outer).map_or("null", |text| text.get());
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

/// Reads one byte more than is allowed, so that a file that is too large shows.
fn read_bounded(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut reader = File::open(file)?.take(MAX_BYTES as u64 + 1);
    reader.read_to_end(&mut bytes)?;
    Ok(bytes)
}
