//! What the owner can ask of a local sandbox.

use super::LocalSandbox;
use crate::error::Result;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

/// How a [`LocalSandbox`] confines its commands. `docs/security.md` has what each tier promises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Isolation {
    /// `Full`, else `Landlock` with a [warning](LocalSandbox::warnings), else an error.
    Auto,
    /// Namespaces, Landlock where the kernel has it, no capabilities, and a seccomp filter.
    #[default]
    Full,
    /// For machines that refuse user namespaces: files are confined, and the network is not.
    Landlock,
    /// Commands can do whatever this user can. Their processes are still killed and reaped.
    None,
}

/// What commands in a [`LocalSandbox`] can reach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Network {
    /// Only a loopback interface of their own.
    Off,
    /// Whatever the host can.
    Host,
    /// These `host:port` entries, through an HTTP proxy. A host may begin with `*.`.
    Allow(Vec<String>),
}

/// Describes a [`LocalSandbox`]. A restriction that cannot be enforced makes `start` fail.
///
/// ```
/// use agent_socket::{LocalSandbox, Network};
///
/// # let project = tempfile::tempdir()?;
/// # if LocalSandbox::builder(&project).start().is_err() && std::env::var("CI").is_err() {
/// #     return Ok(eprintln!("SKIPPED: it needs full isolation"));
/// # }
/// let sandbox = LocalSandbox::builder(&project)
///     .hide(".env")
///     .network(Network::Allow(vec!["pypi.org:443".into(), "*.pythonhosted.org:443".into()]))
///     .env("CI", "1")
///     .memory_mib(4096)
///     .start()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct LocalSandboxBuilder {
    pub(super) workspace: PathBuf,
    pub(super) isolation: Isolation,
    pub(super) read_only: bool,
    pub(super) read: Vec<PathBuf>,
    pub(super) write: Vec<PathBuf>,
    pub(super) hide: Vec<PathBuf>,
    pub(super) network: Option<Network>,
    pub(super) env: BTreeMap<OsString, OsString>,
    pub(super) python: Option<String>,
    pub(super) memory_mib: Option<u64>,
    pub(super) processes: Option<u64>,
    pub(super) file_mib: Option<u64>,
    pub(super) tmp_mib: Option<u64>,
    pub(super) warm_helper: bool,
    /// Files of our own, such as the config, to keep from commands wherever there is isolation.
    pub(crate) private: Vec<PathBuf>,
    /// Programs whose installations are made visible.
    pub(crate) programs: Vec<PathBuf>,
    /// A lasting folder to use as the home.
    pub(crate) home: Option<PathBuf>,
    pub(crate) needs_no_python: bool,
}

impl LocalSandboxBuilder {
    /// The default is [`Isolation::Full`].
    pub fn isolation(self, isolation: Isolation) -> Self {
        Self { isolation, ..self }
    }

    /// Makes the workspace read-only.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// Makes a file or folder visible and read-only.
    pub fn read(mut self, path: impl Into<PathBuf>) -> Self {
        self.read.push(path.into());
        self
    }

    /// Makes a file or folder visible and writable.
    pub fn write(mut self, path: impl Into<PathBuf>) -> Self {
        self.write.push(path.into());
        self
    }

    /// Keeps a file or folder from being read, changed or moved. A relative path starts at the workspace.
    pub fn hide(mut self, path: impl Into<PathBuf>) -> Self {
        self.hide.push(path.into());
        self
    }

    /// The default is [`Network::Off`] under full isolation. The other tiers have the host's network.
    pub fn network(self, network: Network) -> Self {
        Self {
            network: Some(network),
            ..self
        }
    }

    /// Sets a variable for every command. The journal treats its value as a secret.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// The interpreter for Vibe's helper. The default is the first Python 3.11+ in the sandbox.
    pub fn python(self, python: impl Into<String>) -> Self {
        Self {
            python: Some(python.into()),
            ..self
        }
    }

    /// Bounds each process's private writable memory (`RLIMIT_DATA`), not the total.
    pub fn memory_mib(self, mib: u64) -> Self {
        Self {
            memory_mib: Some(mib),
            ..self
        }
    }

    /// Bounds the sandbox's processes and threads together.
    pub fn processes(self, count: u64) -> Self {
        Self {
            processes: Some(count),
            ..self
        }
    }

    /// Bounds the size of each file that is written.
    pub fn file_mib(self, mib: u64) -> Self {
        Self {
            file_mib: Some(mib),
            ..self
        }
    }

    /// Bounds `/tmp`, `/dev/shm` and the home together. The default is a quarter of the machine's memory.
    pub fn tmp_mib(self, mib: u64) -> Self {
        Self {
            tmp_mib: Some(mib),
            ..self
        }
    }

    /// Keeps a Python interpreter (about 25 MiB) ready while Vibe is at work, which makes its tool
    /// calls several times as fast. The default is off.
    pub fn warm_helper(self, warm_helper: bool) -> Self {
        Self {
            warm_helper,
            ..self
        }
    }

    /// Builds the sandbox. It lasts until it is dropped, or its host is shut down.
    pub fn start(self) -> Result<LocalSandbox> {
        const MEND: &str = "full isolation needs Linux 5.12 and user namespaces; `agent-socket doctor` shows how to allow them here";
        match self.isolation {
            Isolation::Full => LocalSandbox::start(&self, Isolation::Full).map_err(|error| {
                if error.is_lacking() {
                    error.help(MEND)
                } else {
                    error
                }
            }),
            Isolation::Auto => LocalSandbox::start(&self, Isolation::Full).or_else(|why| {
                if !why.is_lacking() {
                    return Err(why);
                }
                let why = format!("full isolation is not available ({why})");
                let mut sandbox = LocalSandbox::start(&self, Isolation::Landlock)
                    .map_err(|error| error.during(&why).help(MEND))?;
                sandbox.warnings.insert(
                    0,
                    format!(
                        "{why}, so only Landlock confines commands. {} To get it back: {MEND}",
                        sandbox.shortfall()
                    ),
                );
                Ok(sandbox)
            }),
            tier => LocalSandbox::start(&self, tier),
        }
    }
}

// Without the environment, which may hold keys.
impl std::fmt::Debug for LocalSandboxBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("LocalSandboxBuilder")
            .field("workspace", &self.workspace)
            .finish_non_exhaustive()
    }
}
