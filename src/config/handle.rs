//! The config as the embedder holds it.

use super::additions::Additions;
use super::build::host_builder;
use super::document::Document;
use super::env::unfilled_references;
use super::keys::Keys;
use super::resolve::resolve_paths;
use crate::error::{Context, Result};
use crate::host::HostBuilder;
use crate::sandbox::LocalSandboxBuilder;
use serde_json::Value;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

/// What the command's config file says, for a program to build a [`Host`](crate::Host) from.
/// `docs/config.md` has the keys. It needs the feature `config`.
///
/// The default is the file `{}`. So, as in the command, the workspace is the current folder and the
/// isolation is [`Auto`](crate::Isolation::Auto). Read [`Host::warnings`](crate::Host::warnings),
/// which tell of a weaker tier.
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
    /// The document and the additions, checked and with their paths resolved.
    keys: Arc<Keys>,
    warnings: Vec<String>,
}

impl Config {
    /// Reads and checks a file. A mistake in it is named with its line. A local sandbox hides the
    /// file from commands.
    pub fn load(path: impl Into<PathBuf>) -> Result<Self> {
        Self::of(Document::read(&path.into())?, Additions::default())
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
        Ok(host_builder(&self.keys, adjust)?.warn(&self.warnings))
    }

    /// What the config says, for the command to explain it.
    #[cfg(feature = "cli")]
    pub(crate) fn keys(&self) -> &Keys {
        &self.keys
    }

    /// Lays the command's repeatable options over the lists.
    #[cfg(feature = "cli")]
    pub(crate) fn with_additions(self, additions: Additions) -> Result<Self> {
        Self::of(self.document, additions)
    }

    fn of(document: Document, additions: Additions) -> Result<Self> {
        let mut keys = document.parse()?;
        additions.add_to(&mut keys)?;
        let mut warnings = resolve_paths(&mut keys, &document);
        warnings.extend(unfilled_references(&keys.env));

        Ok(Self {
            document,
            additions,
            keys: Arc::new(keys),
            warnings,
        })
    }
}

// Without the values, which may be keys.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Config")
            .field("file", &self.keys.file)
            .finish_non_exhaustive()
    }
}
