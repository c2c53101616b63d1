//! What the owner asks of a local sandbox, as plain data.

use super::published::PublishedPort;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// How a [`LocalSandbox`](crate::LocalSandbox) confines its commands. `docs/promises.md` has what
/// each tier promises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Isolation {
    /// `Full`, else `Landlock` with a [warning](crate::LocalSandbox::warnings), else an error.
    Auto,
    /// Namespaces, Landlock where the kernel has it, no capabilities, and a seccomp filter.
    #[default]
    Full,
    /// For machines that refuse user namespaces: files are confined, and the network is not.
    Landlock,
    /// Commands can do whatever this user can. Their processes are still killed and reaped.
    None,
}

/// What commands in a [`LocalSandbox`](crate::LocalSandbox) can reach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Network {
    /// Only a loopback interface of their own.
    Off,
    /// Whatever the host can.
    Host,
    /// These `host:port` entries, directly or through an HTTP proxy. A host may begin with `*.`.
    Allow(Vec<String>),
}

/// The methods of [`LocalSandboxBuilder`](crate::LocalSandboxBuilder) describe the fields that have
/// their names.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Options {
    pub(crate) workspace: PathBuf,
    pub(crate) isolation: Isolation,
    pub(crate) read_only: bool,
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
    pub(crate) hide: Vec<PathBuf>,
    pub(crate) network: Option<Network>,
    pub(crate) allow: Vec<String>,
    pub(crate) publish: Vec<PublishedPort>,
    pub(crate) upstream: Option<String>,
    pub(crate) ask_network: bool,
    pub(crate) env: BTreeMap<OsString, OsString>,
    pub(crate) python: Option<String>,
    pub(crate) memory_mib: Option<u64>,
    pub(crate) processes: Option<u64>,
    pub(crate) file_mib: Option<u64>,
    pub(crate) tmp_mib: Option<u64>,
    pub(crate) cgroup: Option<PathBuf>,
    pub(crate) total_memory_mib: Option<u64>,
    pub(crate) cpu_percent: Option<u64>,
    pub(crate) warm_helper: bool,
    pub(crate) keep_home: bool,
    pub(crate) stage: Option<PathBuf>,
    /// The patterns of `hide` that bring no warning if they match nothing.
    pub(crate) hide_if_present: Vec<PathBuf>,
    /// Relative patterns of `hide`, each with a folder from which it holds as from the workspace.
    pub(crate) hide_also_from: Vec<(PathBuf, PathBuf)>,
    /// Files of our own, such as a key, to keep from commands wherever there is isolation.
    pub(crate) private: Vec<PathBuf>,
    /// The config's files, which are kept from them too.
    pub(crate) configs: Vec<PathBuf>,
    /// The configs that are only read-only, since git shows them anyway. They are free of links.
    pub(crate) open_configs: Vec<PathBuf>,
    /// Programs whose installations are made visible.
    pub(crate) programs: Vec<PathBuf>,
    /// Programs that are made visible with nothing around them. Their paths are free of links.
    pub(crate) lone_programs: Vec<PathBuf>,
    /// A lasting folder to use as the home.
    pub(crate) home: Option<PathBuf>,
    /// The port on which the model bridge will listen in the sandbox.
    pub(crate) bridge_port: Option<u16>,
    /// Skips the search for a Python, where no helper will run.
    pub(crate) needs_no_python: bool,
    /// Whether the store of runs is about to be made, if it is missing.
    pub(crate) is_kept_run: bool,
    /// Whether the owner is to type at a shell of their choice.
    pub(crate) is_for_owners_shell: bool,
    /// Whether the sandbox is only tried, and so can do without a published port.
    pub(crate) is_trial: bool,
}

impl Options {
    /// The entries of `network` and then those of `allow`. With `None`, nothing leads out of a
    /// private network, and there is no proxy.
    pub(crate) fn allow_list(&self) -> Option<Vec<String>> {
        let needs_proxy = !self.allow.is_empty() || self.upstream.is_some() || self.ask_network;
        let first = match &self.network {
            Some(Network::Allow(entries)) => entries.as_slice(),
            _ if needs_proxy => &[],
            _ => return None,
        };
        Some([first, &self.allow].concat())
    }

    pub(super) fn is_open_config(&self, file: &Path) -> bool {
        let is_open = |target: PathBuf| self.open_configs.contains(&target);
        !self.open_configs.is_empty() && file.canonicalize().is_ok_and(is_open)
    }

    /// Whether the owner asked to show this path, or something in it. Then it is no secret.
    pub(super) fn names_part_of(&self, path: &Path) -> bool {
        let named = self.read.iter().chain(&self.write).chain([&self.workspace]);
        named
            .filter_map(|named| named.canonicalize().ok())
            .any(|named| named.starts_with(path))
    }
}
