//! From what the owner asked for and a tier, to a plan for the supervisor and commands' environment.

use super::git::{self, Repository};
use super::layout::{Layout, Protection, closed_to_others};
use super::path::ResolvedPath;
use super::toolchains::Toolchains;
use super::{Isolation, Network, Options};
use crate::error::{Context, Error, Result};
use crate::plan::{Guard, Mount, Placeholder, Plan, View};
use crate::shell::find_on_path;
use crate::sys::landlock::{self, Access};
use crate::sys::rights::{self, Resource};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const SYSTEM: [&str; 10] = [
    "/usr",
    "/etc",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/sys/devices/system/cpu",
    "/sys/kernel/mm",
];
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// The Landlock tier shares these with the host.
const DEVICES: [&str; 9] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];
/// In the private home, for what is hidden in the workspace: `git add -A` would fail on it.
pub(crate) const IGNORE_FILE: &str = ".agent-socket-ignore";

pub(crate) struct Setup<'a> {
    asked: &'a Options,
    pub(crate) layout: Layout,
    pub(crate) plan: Plan,
    pub(crate) env: BTreeMap<OsString, OsString>,
    /// What to protect again if the host puts a new file in its place.
    pub(crate) watched: Vec<(PathBuf, Protection)>,
    guards: Vec<Guard>,
    placeholders: Vec<Placeholder>,
    /// The user's real home.
    home: PathBuf,
}

/// The kernel's Landlock ABI. The variable lowers it, to try what an older kernel would give.
fn landlock_abi() -> u32 {
    let most = std::env::var("AGENT_SOCKET_LANDLOCK_ABI")
        .ok()
        .and_then(|abi| abi.parse().ok());
    landlock::abi().min(most.unwrap_or(u32::MAX))
}

/// From Linux 6.14 each pid namespace has its own `pid_max`. Before that, root would set the machine's.
fn has_private_pid_max() -> bool {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    release
        .split(|it: char| !it.is_ascii_digit())
        .take(2)
        .map(|part| part.parse().unwrap_or(0))
        .ge([6u32, 14])
}

/// Without a user namespace, `RLIMIT_NPROC` also counts the threads that this user has already.
fn own_threads() -> u64 {
    let processes = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.path().join("task").metadata().ok());
    processes
        .filter(|task| task.uid() == rights::uid())
        .map(|task| task.nlink().saturating_sub(2))
        .sum()
}

fn machine_memory() -> Option<u64> {
    fs::read_to_string("/proc/meminfo")
        .ok()?
        .split_whitespace()
        .nth(1)?
        .parse::<u64>()
        .ok()
        .map(|kib| kib << 10)
}

fn bytes(mib: u64) -> u64 {
    mib.min(1 << 40) << 20
}

/// Fails closed: refuses a restriction that the tier cannot enforce.
fn check(asked: &Options, tier: Isolation, abi: u32) -> Result<()> {
    asked
        .env
        .iter()
        .try_for_each(|(name, value)| super::check_variable(name, value))?;
    if [
        asked.memory_mib,
        asked.processes,
        asked.file_mib,
        asked.tmp_mib,
    ]
    .contains(&Some(0))
    {
        return Err(Error::invalid(
            "a limit on memory, processes, file size or temporary space must be above zero",
        ));
    }
    let (full, none, root) = (
        tier == Isolation::Full,
        tier == Isolation::None,
        rights::uid() == 0,
    );
    let unenforceable = [
        (
            "network",
            !full
                && asked
                    .network
                    .as_ref()
                    .is_some_and(|network| *network != Network::Host),
        ),
        ("limits.tmpMiB", !full && asked.tmp_mib.is_some()),
        ("readOnly", none && asked.read_only),
        ("read", none && !asked.read.is_empty()),
        ("hide", none && !asked.hide.is_empty()),
    ];
    let name = if none { "none" } else { "landlock" };
    if let Some((key, _)) = unenforceable.iter().find(|(_, refused)| *refused) {
        Err(Error::invalid(format!(
            "\"{key}\" cannot be enforced with isolation {name}"
        ))
        .help("use full isolation, or leave it out"))
    } else if asked.processes.is_some() && root && !(full && has_private_pid_max()) {
        let cause = "\"limits.processes\" cannot be enforced on root, except with full isolation on Linux 6.14 or later";
        Err(Error::invalid(cause)
            .help("run as an ordinary user, or use TasksMax= in a systemd unit"))
    } else if tier == Isolation::Landlock && abi < 3 {
        Err(Error::sandbox(format!(
            "the landlock tier needs Landlock ABI 3 (Linux 6.2), and this kernel offers {abi}"
        )))
    } else {
        Ok(())
    }
}

impl<'a> Setup<'a> {
    pub(crate) fn new(asked: &'a Options, tier: Isolation) -> Result<Self> {
        let abi = landlock_abi();
        check(asked, tier, abi)?;
        let workspace = asked
            .workspace
            .canonicalize()
            .and_then(|path| fs::read_dir(&path).map(|_| path));
        let workspace = workspace.map_err(|error| {
            Error::invalid(format!(
                "cannot use the workspace {}: {error}",
                asked.workspace.display()
            ))
        })?;
        let home = std::env::home_dir()
            .filter(|home| home.is_absolute())
            .and_then(|home| ResolvedPath::of(&home).ok());
        let limits = [
            asked.memory_mib.map(|mib| (Resource::Data, bytes(mib))),
            asked.file_mib.map(|mib| (Resource::FileSize, bytes(mib))),
            asked.processes.map(|count| {
                (
                    Resource::Processes,
                    count.saturating_add(if tier == Isolation::Full {
                        0
                    } else {
                        own_threads()
                    }),
                )
            }),
        ];
        let confined = tier != Isolation::None;
        let mut setup = Self {
            asked,
            layout: Layout::new(tier, workspace),
            plan: Plan {
                confined,
                landlock: if confined && abi >= 2 { abi } else { 0 },
                limits: limits.into_iter().flatten().collect(),
                ..Plan::default()
            },
            env: BTreeMap::new(),
            watched: Vec::new(),
            guards: Vec::new(),
            placeholders: Vec::new(),
            home: home.map_or("/nonexistent".into(), |trail| trail.end),
        };
        let path = asked
            .env
            .get(OsStr::new("PATH"))
            .cloned()
            .or(std::env::var_os("PATH"))
            .unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
        let home = match confined {
            true => setup.confine(&path)?,
            false => setup
                .make_scratch()
                .map(|_| asked.home.clone().unwrap_or(setup.home.clone()))?,
        };
        let is_locale = |name: &OsStr| {
            name == "LANG" || name == "LANGUAGE" || name.as_encoded_bytes().starts_with(b"LC_")
        };
        setup
            .env
            .extend(std::env::vars_os().filter(|(name, _)| is_locale(name)));
        setup.env.entry("LANG".into()).or_insert("C.UTF-8".into());
        setup
            .env
            .extend([("PATH".into(), path), ("HOME".into(), home.into())]);
        // The JVM sizes its heap by the machine, and would not start under the limit.
        setup.env.extend(asked.memory_mib.map(|mib| {
            (
                "JAVA_TOOL_OPTIONS".into(),
                format!("-XX:MaxRAM={mib}m").into(),
            )
        }));
        setup.env.extend(asked.env.clone());
        Ok(setup)
    }

    /// Lays the files out, and returns commands' home.
    fn confine(&mut self, path: &OsStr) -> Result<PathBuf> {
        let repository = Repository::find(&self.layout.workspace, &self.home);
        self.show_asked(&repository)?;
        let rust = self.show_toolchains(path);
        let home = self.choose_home()?;
        self.protect_asked()?;
        // An installation in a system folder has its credentials in view.
        for file in rust
            .iter()
            .flat_map(|[_, cargo]| ["credentials", "credentials.toml"].map(|name| cargo.join(name)))
        {
            if file.exists() && !self.layout.is_exposed(&file) && !self.is_named(&file) {
                self.protect(&file, Protection::Hide)?;
            }
        }
        // Masks hide the rest under full isolation. These are left out of Landlock's grants too, which
        // still holds when the host replaces one of them.
        let mut gaps = BTreeSet::new();
        if rights::uid() == 0 {
            gaps.extend(self.hide_secrets_from_root()?);
        }
        if self.layout.tier == Isolation::Landlock {
            gaps.extend(self.layout.hidden.iter().cloned());
            gaps.extend(
                (self.layout.shown.get(&self.home) == Some(&Mount::Private))
                    .then(|| self.home.clone()),
            );
        }
        self.furnish(&home, rust);
        self.plan.grants = self.layout.grants(&gaps);
        if self.layout.tier == Isolation::Full {
            self.protect_repository(repository)?;
            self.make_view(&home);
        } else {
            self.plan.grants.push(("/proc".into(), Access::Read));
        }
        Ok(home)
    }

    fn show_asked(&mut self, repository: &Repository) -> Result<()> {
        let (asked, layout) = (self.asked, &mut self.layout);
        let work = if asked.read_only {
            Mount::Read
        } else {
            Mount::Write
        };
        let workspace = [(&asked.workspace, work, "the workspace")]
            .into_iter()
            .chain(
                repository
                    .outside
                    .iter()
                    .map(|path| (path, work, "the git folder")),
            );
        let named = asked
            .write
            .iter()
            .chain(&asked.home)
            .map(|path| (path, Mount::Write, "the \"write\" path"));
        for (path, mount, what) in workspace.chain(named).chain(
            asked
                .read
                .iter()
                .map(|path| (path, Mount::Read, "the \"read\" path")),
        ) {
            layout
                .show(path, mount)
                .context(format_args!("cannot use {what} {}", path.display()))
                .map_err(Error::into_invalid)?;
        }
        if layout.tier == Isolation::Landlock {
            layout.shown.extend(
                DEVICES
                    .into_iter()
                    .filter_map(|path| Some((Path::new(path).canonicalize().ok()?, Mount::Write))),
            );
        }
        // What is read-only within something writable must stay where it is.
        let nested = |(path, mount): &(&PathBuf, &Mount)| {
            **mount == Mount::Read
                && path
                    .parent()
                    .is_some_and(|parent| layout.is_writable(parent))
        };
        for path in layout
            .shown
            .iter()
            .filter(nested)
            .map(|(path, _)| path.clone())
            .collect::<Vec<_>>()
        {
            self.protect(&path, Protection::Freeze)
                .context(format_args!("cannot make {} read-only", path.display()))?;
        }
        Ok(())
    }

    fn show_toolchains(&mut self, path: &OsStr) -> Option<[PathBuf; 2]> {
        // Root could read whatever applications keep in /opt.
        let opt = Some("/opt").filter(|_| rights::uid() != 0);
        let shares_network =
            self.layout.tier != Isolation::Full || self.asked.network == Some(Network::Host);
        let home_was_named = self.layout.mount_of(&self.home).is_some();
        for system in SYSTEM
            .into_iter()
            .chain(opt)
            .chain(shares_network.then_some("/etc/resolv.conf"))
        {
            self.layout.offer(Path::new(system), Mount::Read);
        }
        // A service's home may lie in a system folder, such as /opt/app. Some accounts have /bin for theirs.
        let is_ours = self
            .home
            .metadata()
            .is_ok_and(|facts| facts.uid() == rights::uid());
        if !home_was_named
            && is_ours
            && self.layout.mount_of(&self.home).is_some()
            && !self.layout.shown.contains_key(&self.home)
        {
            self.layout.shown.insert(self.home.clone(), Mount::Private);
        }
        let mut toolchains = Toolchains {
            layout: &mut self.layout,
            home: &self.home,
        };
        std::env::split_paths(path)
            .filter(|folder| folder.is_absolute())
            .for_each(|folder| toolchains.show_folder(&folder));
        let python = self.asked.python.iter().filter_map(|python| {
            if python.contains('/') {
                Some(python.into())
            } else {
                find_on_path(python, path)
            }
        });
        python
            .chain(self.asked.programs.iter().cloned())
            .for_each(|program| toolchains.show_named(&program));
        toolchains.show_virtualenvs();
        toolchains.show_rust(path)
    }

    /// A private folder on the host's disk, where there is no tmpfs of our own. Returns a home in it.
    fn make_scratch(&mut self) -> Result<PathBuf> {
        // Short, so that sockets fit under it.
        let is_fit = |base: &PathBuf| {
            base.as_os_str().len() <= 40 && !base.starts_with(&self.layout.workspace)
        };
        let base = [std::env::temp_dir(), "/tmp".into()]
            .into_iter()
            .filter_map(|base| base.canonicalize().ok())
            .find(is_fit);
        let scratch = base
            .unwrap_or("/var/tmp".into())
            .join(format!("agent-socket-{:016x}", crate::sys::random()?));
        let [tmp, home] = ["tmp", "home"].map(|name| scratch.join(name));
        self.plan.folders.extend([tmp.clone(), home.clone()]);
        self.layout
            .shown
            .extend([(tmp.clone(), Mount::Write), (home.clone(), Mount::Write)]);
        self.env.insert("TMPDIR".into(), tmp.into());
        self.plan.scratch = Some(scratch);
        Ok(home)
    }

    /// With full isolation the private home has the real one's path, so toolchains are where they expect.
    fn choose_home(&mut self) -> Result<PathBuf> {
        let private = if self.layout.tier == Isolation::Landlock {
            self.make_scratch()?
        } else {
            self.env.insert("TMPDIR".into(), "/tmp".into());
            let is_free = self.home.parent().is_some()
                && !self.home.starts_with("/dev")
                && self.layout.mount_of(&self.home).is_none();
            if is_free {
                self.home.clone()
            } else {
                "/private/home".into()
            }
        };
        Ok(self
            .asked
            .home
            .as_ref()
            .map_or(Ok(private), |home| home.canonicalize())?)
    }

    fn protect(&mut self, path: &Path, protection: Protection) -> Result<()> {
        self.guards
            .extend(self.layout.protect(path, protection, false)?);
        Ok(())
    }

    fn protect_asked(&mut self) -> Result<()> {
        let mut paths = BTreeSet::new();
        paths.extend(
            self.asked
                .hide
                .iter()
                .map(|path| self.layout.workspace.join(path))
                .chain(self.asked.private.iter().cloned()),
        );
        for path in paths {
            if !path.exists()
                && path
                    .file_name()
                    .is_some_and(|name| name.as_encoded_bytes().contains(&b'*'))
            {
                return Err(Error::invalid(format!(
                    "cannot hide {}: there are no wildcards",
                    path.display()
                ))
                .help("name each file, or their folder"));
            }
            self.protect(&path, Protection::Hide)
                .context(format_args!("cannot hide {}", path.display()))?;
            self.watched.push((path, Protection::Hide));
        }
        Ok(())
    }

    fn is_named(&self, path: &Path) -> bool {
        let named = self
            .asked
            .read
            .iter()
            .chain(&self.asked.write)
            .chain([&self.layout.workspace]);
        named
            .filter_map(|named| named.canonicalize().ok())
            .any(|named| named.starts_with(path))
    }

    fn hide_secrets_from_root(&mut self) -> Result<Vec<PathBuf>> {
        let mut secrets = Vec::new();
        ["/etc", "/usr/etc", "/usr/local/etc"]
            .into_iter()
            .for_each(|folder| closed_to_others(Path::new(folder), &mut secrets));
        secrets.retain(|secret| !self.is_named(secret) && !self.layout.is_writable(secret));
        for secret in &secrets {
            self.protect(secret, Protection::Hide)
                .context(format_args!("cannot hide {}", secret.display()))?;
            self.watched
                .extend((self.plan.landlock == 0).then(|| (secret.clone(), Protection::Hide)));
        }
        Ok(secrets)
    }

    fn protect_repository(&mut self, repository: Repository) -> Result<()> {
        let mut late = Vec::new();
        for Placeholder { path, text } in repository.placeholders {
            // Of a path that is missing, the outermost missing part stands in.
            let end = ResolvedPath::of(&path)?.end;
            let missing = end
                .ancestors()
                .take_while(|above| !above.exists())
                .last()
                .unwrap_or(&end);
            if self.layout.is_writable(missing)
                && missing != self.layout.workspace
                && !self
                    .layout
                    .hidden
                    .iter()
                    .any(|hidden| missing.starts_with(hidden))
            {
                self.placeholders.push(Placeholder {
                    path: missing.into(),
                    text: text.filter(|_| missing == end),
                });
                late.extend((!missing.exists()).then(|| Guard::Freeze(missing.into())));
                late.extend(self.layout.pins(&ResolvedPath::of(&path)?));
                self.watched.push((path, Protection::Freeze));
            }
        }
        self.watched.extend(
            repository
                .frozen
                .into_iter()
                .map(|path| (path, Protection::Freeze)),
        );
        for (path, protection) in self
            .watched
            .clone()
            .into_iter()
            .filter(|(_, protection)| *protection == Protection::Freeze)
        {
            self.protect(&path, protection)
                .context(format_args!("cannot protect {}", path.display()))?;
        }
        self.guards.extend(late);
        Ok(())
    }

    /// Fills the private home, and tells rustup where it lives if that is not in the home.
    fn furnish(&mut self, home: &Path, rust: Option<[PathBuf; 2]>) {
        self.plan.files.push((
            home.join(".gitconfig"),
            git::private_config(&self.home, IGNORE_FILE),
        ));
        self.plan
            .files
            .push((home.join(IGNORE_FILE), git::user_ignores(&self.home)));
        let Some([rustup, cargo]) = rust else { return };
        if rustup.is_dir() && rustup != home.join(".rustup") {
            self.env.insert("RUSTUP_HOME".into(), rustup.into());
        }
        // A lasting home is the agent's to change, so nothing is made below its top.
        if self.asked.home.is_none() && cargo != home.join(".cargo") {
            let caches =
                ["registry", "git"].map(|part| (home.join(".cargo").join(part), cargo.join(part)));
            self.plan
                .links
                .extend(caches.into_iter().filter(|(_, cache)| cache.is_dir()));
        }
    }

    fn make_view(&mut self, home: &Path) {
        let mut mounts = self.layout.shown.clone();
        for private in TEMPORARY
            .map(Path::new)
            .into_iter()
            .chain([home])
            .filter(|path| self.layout.mount_of(path).is_none())
        {
            mounts.insert(private.into(), Mount::Private);
            self.plan.grants.push((private.into(), Access::Write));
        }
        self.plan.grants.extend([
            ("/".into(), Access::List),
            ("/dev".into(), Access::Write),
            ("/proc".into(), Access::Write),
        ]);
        self.plan.links.extend(self.layout.links.clone());
        let root = rights::uid() == 0;
        // Root owns the kernel's files in /proc, and needs no capability to use them.
        let entries = root
            .then(|| fs::read_dir("/proc"))
            .into_iter()
            .flatten()
            .flatten()
            .flatten();
        for entry in entries.filter(|entry| {
            !entry
                .file_name()
                .as_encoded_bytes()
                .iter()
                .all(u8::is_ascii_digit)
        }) {
            match entry.metadata() {
                Ok(facts) if facts.is_symlink() => {}
                Ok(facts) if facts.mode() & 0o004 == 0 => {
                    self.guards.push(Guard::Mask(entry.path()))
                }
                _ => self.guards.push(Guard::Freeze(entry.path())),
            }
        }
        self.guards
            .extend((!root).then(|| Guard::Freeze("/proc/sys".into())));
        self.plan.view = Some(View {
            mounts: mounts.into_iter().collect(),
            guards: std::mem::take(&mut self.guards),
            placeholders: std::mem::take(&mut self.placeholders),
            private_network: self.asked.network != Some(Network::Host),
            private_bytes: self
                .asked
                .tmp_mib
                .map(bytes)
                .or(machine_memory().map(|all| all / 4))
                .unwrap_or(1 << 30),
            pids: self.asked.processes.filter(|_| root),
        });
    }
}
