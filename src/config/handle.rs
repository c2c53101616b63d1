//! The config as the embedder holds it.

use super::additions::Additions;
use super::build::host_builder;
use super::document::Document;
use super::env::{names_that_are_none, unfilled_references};
use super::keys::Keys;
use super::layer::Layer;
use super::projects::Matches;
use super::resolve::resolve_paths;
#[cfg(feature = "cli")]
use super::source::Source;
use crate::error::{Context, Error, Result};
use crate::host::HostBuilder;
use crate::sandbox::LocalSandboxBuilder;
#[cfg(feature = "cli")]
use crate::sandbox::default_config_to_read;
use serde_json::Value;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

/// What the command's config file says, for a program to build a [`Host`](crate::Host) from.
/// `docs/config.md` has the keys. It needs the feature `config`.
///
/// The default is the file `{}`. So, as in the command, the workspace is the current folder and the
/// isolation is [`Auto`](crate::Isolation::Auto). Read [`Host::warnings`](crate::Host::warnings),
/// which tell of a weaker tier. The command's default file is never read.
///
/// ```
/// use agent_socket::Config;
/// use serde_json::json;
///
/// # let project = tempfile::tempdir()?;
/// # let file = project.path().join("agent.json");
/// # std::fs::write(&file, r#"{"workspace": "."}"#)?;
/// # if agent_socket::LocalSandbox::builder(&project).start().is_err() && std::env::var("CI").is_err() {
/// #     return Ok(eprintln!("SKIPPED: it needs full isolation"));
/// # }
/// let host = Config::load(&file)?
///     .set("budget.calls", json!(100))?
///     .builder(|sandbox| sandbox.hide(".env"))?
///     .build()?;
///
/// for warning in host.warnings() {
///     eprintln!("warning: {warning}");
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Config {
    document: Document,
    additions: Additions,
    /// The document's layers that apply, as one.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    merged: Layer,
    /// Those and the additions, checked and with their paths resolved.
    keys: Arc<Keys>,
    warnings: Vec<String>,
    /// It waits for the start, since another workspace may yet be set.
    refusal: Option<Error>,
}

impl Config {
    /// Reads and checks a file. A mistake in it is named with its line. A local sandbox hides the
    /// file from commands.
    pub fn load(path: impl Into<PathBuf>) -> Result<Self> {
        let mut document = Document::default();
        document.add_file(&path.into(), false)?;
        Self::of(document, Additions::default())
    }

    /// Replaces the value of a key, and checks it as the file's would be. A key such as
    /// `limits.memoryMiB` or `env.CI` replaces one entry of an object, and keeps the others.
    ///
    /// A relative path starts at the current folder. In `hide` it starts at the workspace, and
    /// programs still run in the file's folder.
    pub fn set(self, key: impl Into<String>, value: Value) -> Result<Self> {
        let key = key.into();
        let mut document = self.document;

        document
            .set(&key, value)
            .and_then(|()| Self::of(document, self.additions))
            .context(format_args!("cannot set {key:?}"))
    }

    /// Starts the sandbox, and returns a builder that has all that the config says.
    ///
    /// `adjust` has the last word on a local sandbox. If the config has `via` or no workspace,
    /// there is none, so a closure that changes anything is refused.
    pub fn builder(
        &self,
        adjust: impl FnOnce(LocalSandboxBuilder) -> LocalSandboxBuilder,
    ) -> Result<HostBuilder> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone());
        }
        Ok(host_builder(&self.keys, Box::new(adjust))?.warn(&self.warnings))
    }

    fn of(document: Document, additions: Additions) -> Result<Self> {
        let mut matches = workspace_for_projects(&document)?.map(Matches::for_workspace);
        let merged = document.merged(matches.as_mut())?;

        let mut keys = document.parse(&merged)?;
        additions.add_to(&mut keys)?;
        let mut warnings = resolve_paths(&mut keys, &merged);
        warnings.extend(unfilled_references(&keys.env));
        warnings.extend(names_that_are_none(&keys.pass_env));

        let mut refusal = None;
        if let Some(matches) = matches {
            warnings.extend(matches.warnings);
            refusal = matches.refusal;
        }

        Ok(Self {
            document,
            additions,
            merged,
            keys: Arc::new(keys),
            warnings,
            refusal,
        })
    }
}

/// For the command.
#[cfg(feature = "cli")]
impl Config {
    /// Lays each file over those before it.
    pub(crate) fn load_all(files: &[PathBuf]) -> Result<Self> {
        let mut document = Document::default();
        for file in files {
            document.add_file(file, false)?;
        }
        Self::of(document, Additions::default())
    }

    /// The default file, or no settings if there is none.
    pub(crate) fn load_default(warnings: &mut Vec<String>) -> Result<Self> {
        let mut document = Document::default();
        if let Some(file) = default_config_to_read(warnings)? {
            document.add_file(&file, true)?;
        }
        Self::of(document, Additions::default())
    }

    /// What the config says, for the command to explain it.
    pub(crate) fn keys(&self) -> &Keys {
        &self.keys
    }

    /// The files that were read, in their order.
    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.document.sources().flat_map(|source| &source.file)
    }

    /// The name of each setting in force, once for each source of its value.
    pub(crate) fn settings(&self) -> Vec<(String, &Source)> {
        self.merged.settings()
    }

    /// The folders that `projects` names, whether they apply or not.
    pub(crate) fn project_folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.document.projects().map(|project| &project.folder)
    }

    /// Lays the command's repeatable options over the lists.
    pub(crate) fn with_additions(self, additions: Additions) -> Result<Self> {
        Self::of(self.document, additions)
    }
}

/// The workspace that the last layer to name one has chosen, free of links. It is `None` if there
/// are no projects, or it is no folder of this machine's.
fn workspace_for_projects(document: &Document) -> Result<Option<PathBuf>> {
    if document.projects().next().is_none() {
        return Ok(None);
    }

    let without_projects = document.merged(None)?;
    let mut keys = document.parse(&without_projects)?;
    if !keys.is_local() {
        return Ok(None);
    }

    resolve_paths(&mut keys, &without_projects);
    Ok(keys.workspace().canonicalize().ok())
}

// Without the values, which may be keys.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Config")
            .field("file", &self.keys.files.first())
            .finish_non_exhaustive()
    }
}
