//! What the warden and the supervisor are to set up, as plain data. `view` decides it.

use super::cgroup::PlannedCgroup;
use super::guards::{Guard, GuardRequest};
use super::path_bytes;
use crate::sys::landlock::Access;
use crate::sys::rights::Resource;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::File;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

/// One sandbox. The default plan contains processes and isolates nothing.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// Drop all rights, apply Landlock and install the seccomp filter.
    pub(crate) confined: bool,
    /// New namespaces, with this view of the files.
    pub(crate) view: Option<View>,
    /// The Landlock ABI to use, or 0 for none.
    pub(crate) landlock_abi: u32,
    /// Landlock forbids whatever these do not allow.
    pub(crate) grants: Vec<Grant>,
    pub(crate) limits: Vec<Ceiling>,
    /// The warden makes and removes it, and every job enters it.
    pub(crate) cgroup: Option<PlannedCgroup>,
    /// A folder on the host that the warden makes first and removes last.
    #[serde(with = "path_bytes")]
    pub(crate) scratch: Option<PathBuf>,
    /// Private folders to make.
    #[serde(with = "path_bytes")]
    pub(crate) folders: Vec<PathBuf>,
    /// Links to make, where nothing is yet.
    pub(crate) links: Vec<PlannedLink>,
    /// Files to make, where nothing is yet.
    pub(crate) files: Vec<PlannedFile>,
    /// Files of ours that commands see, read-only, in place of the file or link at each path. Where
    /// nothing is, nothing is shown. They need a view. If the host replaces its file, the next
    /// call has the stand-in shown again.
    pub(crate) stand_ins: Vec<PlannedFile>,
    /// Links and files that are planned in it take the place of whatever is there.
    pub(crate) kept_home: Option<KeptHome>,
    /// An agent's own lasting home. No link in it is followed to make a planned link or file.
    #[serde(with = "path_bytes")]
    pub(crate) agents_home: Option<PathBuf>,
    /// It needs a view.
    pub(crate) stage: Option<PlannedStage>,
}

/// A copy-on-write view, which takes the place of the workspace's mount.
#[derive(Serialize, Deserialize)]
pub(crate) struct PlannedStage {
    #[serde(with = "path_bytes")]
    pub(crate) workspace: PathBuf,
    /// The stage's folder on the host, free of links.
    #[serde(with = "path_bytes")]
    pub(crate) folder: PathBuf,
    /// It travels beside the plan. The warden holds it until the last command is dead, since a
    /// second mount of the stage would break the first.
    #[serde(skip)]
    pub(crate) lock: Option<File>,
    pub(crate) git: Option<PlannedGit>,
    /// What commands can write beside the workspace. Only the host needs it.
    #[serde(skip)]
    pub(crate) write: BTreeSet<PathBuf>,
}

impl PlannedStage {
    /// The folder in the stage that takes commands' writes.
    pub(crate) const UPPER: &str = "upper";
    /// The folder in the stage that the kernel prepares them in.
    pub(crate) const WORK: &str = "work";
}

/// A stage's copy of the git folder, which takes the place of the real one's mount.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PlannedGit {
    /// The real folder, which all worktrees share. It is free of links.
    #[serde(with = "path_bytes")]
    pub(crate) path: PathBuf,
    /// The folder with the workspace's `HEAD`: the same, or one within it.
    #[serde(with = "path_bytes")]
    pub(crate) own: PathBuf,
    pub(crate) stores: Vec<PlannedStore>,
}

impl PlannedGit {
    /// The folder in the stage that is the copy.
    pub(crate) const COPY: &str = "git";
    /// Where commands find the real object stores. Every stage's copy names this path.
    pub(crate) const STORES: &str = "/.agent-socket-git";

    /// `store` starts at the git folder.
    pub(crate) fn place_of(store: &Path) -> PathBuf {
        Path::new(Self::STORES).join(store)
    }
}

/// A real object store, which commands see read-only.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PlannedStore {
    /// On the host, free of links.
    #[serde(with = "path_bytes")]
    pub(crate) path: PathBuf,
    #[serde(with = "path_bytes")]
    pub(crate) place: PathBuf,
}

/// A home that lasts from run to run. All that is in it may be a command's work.
#[derive(Serialize, Deserialize)]
pub(crate) struct KeptHome {
    /// The workspace's folder on the host, which the supervisor makes if need be.
    #[serde(with = "path_bytes")]
    pub(crate) store: PathBuf,
    /// Where commands find the home. In a view, it takes the place of the private folder there.
    #[serde(with = "path_bytes")]
    pub(crate) path: PathBuf,
}

impl KeptHome {
    /// The folder in the store that is the home itself.
    pub(crate) const FILES: &str = "home";
}

/// The kernel never reuses a pid below this, so [`View::pids`] does not count those.
pub(crate) const RESERVED_PIDS: u64 = 300;

/// What commands see under full isolation, beside a `/dev` and a `/proc` of their own.
#[derive(Serialize, Deserialize)]
pub(crate) struct View {
    /// Outermost first.
    pub(crate) mounts: Vec<PlannedMount>,
    /// One of the private mounts. It becomes read-only once all that is planned in it is there.
    #[serde(with = "path_bytes")]
    pub(crate) sealed: Option<PathBuf>,
    pub(crate) cgroups: Vec<ShownCgroup>,
    /// The rows that the guard table starts with. They go on top of the mounts.
    pub(crate) rows: GuardRequest,
    /// Guards that have no row, since nothing that the owner does can undo them.
    pub(crate) guards: Vec<Guard>,
    /// A network with nothing but a loopback interface, in place of the host's.
    pub(crate) private_network: bool,
    pub(crate) loopback: PlannedLoopback,
    /// The size of the temporary space, which all private folders and caches share.
    pub(crate) private_bytes: u64,
    /// A bound on the pid namespace, for root, whom `RLIMIT_NPROC` does not bind.
    pub(crate) pids: Option<u64>,
}

/// What the loopback interface of a private network has, beyond a new one.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct PlannedLoopback {
    /// Listening on a port below 1024 needs no capability.
    pub(crate) has_low_ports: bool,
    pub(crate) addresses: Vec<IpAddr>,
}

/// One of the cgroups that the host runs in. Commands see it read-only, as its hierarchy's top.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShownCgroup {
    /// Its folder on the host.
    #[serde(with = "path_bytes")]
    pub(crate) own: PathBuf,
    /// Where the hierarchy is mounted, on the host and inside.
    #[serde(with = "path_bytes")]
    pub(crate) place: PathBuf,
}

/// What Landlock allows at a path and below it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Grant {
    #[serde(with = "path_bytes")]
    pub(crate) path: PathBuf,
    pub(crate) access: Access,
}

impl Grant {
    pub(crate) fn new(path: impl Into<PathBuf>, access: Access) -> Self {
        Self {
            path: path.into(),
            access,
        }
    }
}

/// The most that a job may have of a resource.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ceiling {
    pub(crate) resource: Resource,
    pub(crate) most: u64,
}

impl Ceiling {
    pub(crate) fn new(resource: Resource, most: u64) -> Self {
        Self { resource, most }
    }
}

/// A symbolic link.
#[derive(Serialize, Deserialize)]
pub(crate) struct PlannedLink {
    #[serde(with = "path_bytes")]
    pub(crate) path: PathBuf,
    #[serde(with = "path_bytes")]
    pub(crate) target: PathBuf,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlannedFile {
    #[serde(with = "path_bytes")]
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PlannedMount {
    /// It is the same inside and outside.
    #[serde(with = "path_bytes")]
    pub(crate) path: PathBuf,
    pub(crate) kind: Mount,
}

/// How a path is shown to commands.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mount {
    /// An empty folder in the sandbox's temporary space.
    Private,
    /// The host's, read-only.
    Read,
    /// Reads come from the host, and writes stay in temporary space; read-only without overlayfs.
    Cache,
    /// The host's, and writes reach it.
    Write,
}
