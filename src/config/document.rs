//! A config as it was written: in files, and then by [`Config::set`](super::Config::set).

use super::entries::Entries;
use super::explain::{Mistake, cause_of};
use super::keys::Keys;
use super::layer::{Layer, usual_name};
use super::project_keys::Outline;
use super::projects::{Matches, Project};
use super::source::Source;
use super::{file, jsonc};
use crate::error::{Error, Result};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Default)]
pub(super) struct Document {
    files: Vec<Arc<ConfigFile>>,
    /// Each replaces what the files and their projects say, in this order.
    replacements: Vec<(String, Value)>,
}

struct ConfigFile {
    source: Arc<Source>,
    layer: Layer,
    projects: Vec<Project>,
}

impl Document {
    /// Lays a file over those before it.
    pub(super) fn add_file(&mut self, path: &Path, is_default_file: bool) -> Result<()> {
        let mut entries = read_checked(path)?;
        let source = Arc::new(Source {
            is_default_file,
            ..Source::of_file(path)?
        });

        let projects = match entries.take("projects") {
            Some(object) => Project::all_in(object.get(), &source)?,
            None => Vec::new(),
        };
        self.files.push(Arc::new(ConfigFile {
            layer: Layer::new(&entries, &source)?,
            source,
            projects,
        }));
        Ok(())
    }

    /// Replaces a key at the top, or with `outer.inner` one key of the object `outer`.
    pub(super) fn set(&mut self, key: &str, value: Value) -> Result<()> {
        if key.split('.').next() == Some("projects") {
            return Err(Error::invalid("only a file can have projects"));
        }
        self.replacements.push((key.into(), value));
        Ok(())
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Source> {
        self.files.iter().map(|file| &*file.source)
    }

    pub(super) fn projects(&self) -> impl Iterator<Item = &Project> {
        self.files.iter().flat_map(|file| &file.projects)
    }

    /// All the layers as one. A file's projects that match come right after it.
    pub(super) fn merged(&self, mut matches: Option<&mut Matches>) -> Result<Layer> {
        let mut all = Layer::default();
        for file in &self.files {
            all.cover_with(file.layer.clone());

            if let Some(matches) = &mut matches {
                for project in matches.among(&file.projects) {
                    all.cover_with(project.layer.clone());
                }
            }
        }

        for (key, value) in &self.replacements {
            all.replace(key, value)?;
        }
        Ok(all)
    }

    /// The keys of the merged layers, with their paths as they were written.
    pub(super) fn parse(&self, merged: &Layer) -> Result<Keys> {
        let mut keys: Keys = serde_json::from_str(&merged.to_json()).map_err(cause_of)?;

        let files = self.sources().filter_map(Source::regular_file);
        keys.files = files.map(PathBuf::from).collect();
        Ok(keys)
    }
}

fn read_checked(path: &Path) -> Result<Entries> {
    let bytes = file::read(path)?;
    parse_checked(&bytes).map_err(|mistake| {
        let error = file::blame(path, &mistake);
        if is_another_clients(&bytes, &mistake) {
            return error.help("if this is another MCP client's file, name it with --mcp-config");
        }
        error
    })
}

/// The keys are checked here, because only the file's own text has the line of a mistake.
fn parse_checked(bytes: &[u8]) -> Result<Entries, Mistake> {
    let entries = jsonc::parse(bytes);

    // The reading of the keys says more of wrong syntax, and less of a project's wrong shape.
    if entries.is_ok() {
        jsonc::parse::<Outline>(bytes)?;
    }
    jsonc::parse::<Keys>(bytes)?;
    entries
}

/// Whether the file has MCP servers, and its mistake is a key beside them that we do not know.
fn is_another_clients(bytes: &[u8], mistake: &Mistake) -> bool {
    let Entries(entries) = jsonc::parse(bytes).unwrap_or_default();
    let keys = || entries.iter().map(|(key, _)| key);
    let is_unknown = |key: &String| mistake.cause.starts_with(&format!("unknown key {key:?}"));

    keys().any(|key| usual_name(key) == "mcpServers") && keys().any(is_unknown)
}
