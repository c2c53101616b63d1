//! What the owner can ask of a local sandbox, and starting it in the tier that was asked for.

#[cfg(feature = "agents")]
use super::agents::{BridgeRequest, ExpectedAgents};
use super::handle::LocalHandle;
use super::local::LocalSandbox;
use super::{python, tracked, warnings};
use crate::error::{Error, Result};
use crate::private_folder;
use crate::sys::rights;
use crate::view::{Isolation, Network, Options, PublishedPort, lowered_abi_warning};
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

const HOW_TO_GET_FULL: &str = "full isolation needs Linux 5.12 and user namespaces; \
    `agent-socket doctor` shows how to allow them here";

impl LocalSandbox {
    /// Starts describing a sandbox whose workspace is the folder `workspace`.
    pub fn builder(workspace: impl AsRef<Path>) -> LocalSandboxBuilder {
        let mut builder = LocalSandboxBuilder::default();
        builder.options.workspace = workspace.as_ref().into();
        builder
    }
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
///     .network(Network::Allow(vec!["example.org:443".into(), "*.example.org:443".into()]))
///     .env("CI", "1")
///     .memory_mib(4096)
///     .start()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct LocalSandboxBuilder {
    pub(crate) options: Options,
    /// The state folders of the Vibes that will run. They are no options, since a host without a
    /// local sandbox has nothing to hide them from.
    pub(crate) vibe_homes: Vec<PathBuf>,
    #[cfg(feature = "agents")]
    pub(crate) agents: ExpectedAgents,
}

impl LocalSandboxBuilder {
    /// The default is [`Isolation::Full`].
    pub fn isolation(mut self, isolation: Isolation) -> Self {
        self.options.isolation = isolation;
        self
    }

    /// Makes the workspace read-only.
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.options.read_only = read_only;
        self
    }

    /// Makes a file or folder visible and read-only.
    pub fn read(mut self, path: impl Into<PathBuf>) -> Self {
        self.options.read.push(path.into());
        self
    }

    /// Makes a file or folder visible and writable.
    pub fn write(mut self, path: impl Into<PathBuf>) -> Self {
        self.options.write.push(path.into());
        self
    }

    /// Keeps a file or folder from being read, changed or moved. A relative path starts at the
    /// workspace.
    ///
    /// It may be a pattern, such as `**/.env` or `*.pem`, which is matched once, at the start. A
    /// later one that begins with `!` takes matches back. `docs/hide.md` has the rules.
    pub fn hide(mut self, path: impl Into<PathBuf>) -> Self {
        self.options.hide.push(path.into());
        self
    }

    /// Keeps commands' home from run to run, so that their caches last. The default is off.
    ///
    /// Each workspace has its own, under `$XDG_STATE_HOME/agent-socket/homes`. It stays until you
    /// delete it. An ACP agent's home lasts already, and is used instead.
    pub fn keep_home(mut self, keep_home: bool) -> Self {
        self.options.keep_home = keep_home;
        self
    }

    /// Sends the writes to the workspace into the [`Stage`](crate::Stage) in this folder, where
    /// they stay until you apply them. A folder that is missing or empty becomes a new stage,
    /// which stays if a host is built on the sandbox or a command is run in it.
    ///
    /// It needs [`Isolation::Full`], and a folder that commands cannot write. A stage serves one
    /// sandbox at a time.
    pub fn stage(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.stage = Some(folder.into());
        self
    }

    /// The default is [`Network::Off`] under full isolation. The other tiers have the host's
    /// network.
    pub fn network(mut self, network: Network) -> Self {
        self.options.network = Some(network);
        self
    }

    /// Lets commands reach one more `host:port`, beside those of [`Network::Allow`]. A host may
    /// begin with `*.`.
    ///
    /// It needs [`Isolation::Full`], and any network but [`Network::Host`].
    pub fn allow(mut self, entry: impl Into<String>) -> Self {
        self.options.allow.push(entry.into());
        self
    }

    /// Leads `host_port` of the host's 127.0.0.1 to `port` of the sandbox's loopback, where a
    /// command's server may start at any time. Every user of the machine can connect to it.
    ///
    /// It needs [`Isolation::Full`], and any network but [`Network::Host`]. If `host_port` is in
    /// use, `start` fails.
    pub fn publish(mut self, host_port: u16, port: u16) -> Self {
        let published = PublishedPort {
            on_host: host_port,
            inside: port,
        };
        // A config and an option may both ask for it.
        if !self.options.publish.contains(&published) {
            self.options.publish.push(published);
        }
        self
    }

    /// Reaches what is allowed through this HTTP proxy: `http://[USER:PASSWORD@]HOST:PORT`.
    /// Loopback, and what this process's `NO_PROXY` names, are still reached directly.
    ///
    /// Commands and the journal never get the password. It needs what [`allow`](Self::allow) needs.
    pub fn upstream(mut self, url: impl Into<String>) -> Self {
        self.options.upstream = Some(url.into());
        self
    }

    /// Asks the host's [`Approver`](crate::Approver)s about a `host:port` that is not allowed,
    /// when a command wants it of the proxy. The answer lasts as long as the sandbox.
    ///
    /// It needs what [`allow`](Self::allow) needs.
    pub fn ask_network(mut self, ask: bool) -> Self {
        self.options.ask_network = ask;
        self
    }

    /// Sets a variable for every command. The journal treats its value as a secret.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.options.env.insert(name.into(), value.into());
        self
    }

    /// The interpreter for Vibe's helper. The default is the first Python 3.11+ in the sandbox.
    pub fn python(mut self, python: impl Into<String>) -> Self {
        self.options.python = Some(python.into());
        self
    }

    /// Bounds each process's private writable memory (`RLIMIT_DATA`), not the total.
    pub fn memory_mib(mut self, mib: u64) -> Self {
        self.options.memory_mib = Some(mib);
        self
    }

    /// Bounds the sandbox's processes and threads together.
    pub fn processes(mut self, count: u64) -> Self {
        self.options.processes = Some(count);
        self
    }

    /// Bounds the size of each file that is written.
    pub fn file_mib(mut self, mib: u64) -> Self {
        self.options.file_mib = Some(mib);
        self
    }

    /// Bounds `/tmp`, `/dev/shm` and the home together. The default is a quarter of the machine's
    /// memory, and at most half of [`total_memory_mib`](Self::total_memory_mib).
    pub fn tmp_mib(mut self, mib: u64) -> Self {
        self.options.tmp_mib = Some(mib);
        self
    }

    /// Runs all commands in a new child of this cgroup v2 folder, and removes that at the end.
    ///
    /// The folder must be delegated to this user, and have no process of its own. This process
    /// must run in another cgroup of the same delegation. It needs [`Isolation::Full`].
    /// `docs/deploy.md` has a systemd unit that arranges all this.
    pub fn cgroup(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.cgroup = Some(folder.into());
        self
    }

    /// Bounds the memory of all commands together, their temporary files included. At the limit
    /// the kernel kills the largest process. It needs a [`cgroup`](Self::cgroup).
    pub fn total_memory_mib(mut self, mib: u64) -> Self {
        self.options.total_memory_mib = Some(mib);
        self
    }

    /// Bounds the CPU time of all commands together: 50 is half of one CPU, and 200 is two CPUs.
    /// At the limit they wait. It needs a [`cgroup`](Self::cgroup).
    pub fn cpu_percent(mut self, percent: u64) -> Self {
        self.options.cpu_percent = Some(percent);
        self
    }

    /// Keeps a Python interpreter (about 25 MiB) ready while Vibe is at work, which makes its tool
    /// calls about ten times as fast. The default is off.
    pub fn warm_helper(mut self, warm_helper: bool) -> Self {
        self.options.warm_helper = warm_helper;
        self
    }

    /// Lets an ACP [`agent`](Self::agent) reach its model without holding the key. It needs the
    /// feature `agents`, and `curl`.
    ///
    /// While the agent runs, requests to `http://127.0.0.1:PORT` in the sandbox go on to
    /// `upstream`, with the key from this process's variable `key_env`. In the sandbox that
    /// variable holds a placeholder.
    #[cfg(feature = "agents")]
    pub fn model_bridge(
        mut self,
        port: u16,
        upstream: impl Into<String>,
        key_env: impl Into<String>,
    ) -> Self {
        self.agents.bridge = Some(BridgeRequest {
            port,
            upstream: upstream.into(),
            key_env: key_env.into(),
        });
        self
    }

    /// No helper of Vibe's will run in it. The search for a Python can take longer than all the
    /// rest of a start, as with pyenv. One that has been named is still checked.
    #[cfg(feature = "cli")]
    pub(crate) fn for_plain_commands(mut self) -> Self {
        self.options.needs_no_python = self.options.python.is_none();
        self
    }

    /// The owner is to type at a shell in it.
    #[cfg(feature = "cli")]
    pub(crate) fn for_owners_shell(mut self) -> Self {
        self.options.is_for_owners_shell = true;
        self.for_plain_commands()
    }

    /// It is only to be tried, perhaps beside a run with the same config.
    #[cfg(feature = "cli")]
    pub(crate) fn for_trial(mut self) -> Self {
        self.options.is_trial = true;
        self
    }

    /// Builds the sandbox. It lasts until it is dropped, or its host is shut down.
    pub fn start(mut self) -> Result<LocalSandbox> {
        self.hide_vibe_homes()?;

        #[cfg(feature = "agents")]
        return self.start_for_agents();
        #[cfg(not(feature = "agents"))]
        return self.start_in_best_tier();
    }

    /// A command that ran before Vibe could otherwise read its key, or give it a hook to run.
    fn hide_vibe_homes(&mut self) -> Result<()> {
        for home in &self.vibe_homes {
            private_folder::make(home)?;
            self.options.private.push(path::absolute(home)?);
        }
        Ok(())
    }

    #[cfg(feature = "agents")]
    fn start_for_agents(mut self) -> Result<LocalSandbox> {
        let provisions = self.agents.provide(&mut self.options)?;
        let sandbox = self.start_in_best_tier()?;
        sandbox.handle().set_provisions(provisions);
        Ok(sandbox)
    }

    fn start_in_best_tier(&self) -> Result<LocalSandbox> {
        let asked = self.options.isolation;
        if matches!(asked, Isolation::Landlock | Isolation::None) {
            return self.start_in(asked);
        }

        // Only what the machine lacks may lower the tier. Any other failure might be the doing of
        // an earlier run's commands.
        match self.start_in(Isolation::Full) {
            Err(error) if !error.is_unsupported() => Err(error),
            Err(error) if self.options.stage.is_some() => Err(error
                .during(&"\"stage\" needs full isolation")
                .help(HOW_TO_GET_FULL)),
            Err(error) if asked == Isolation::Auto => self.fall_back_to_landlock(&error),
            Err(error) => Err(error.help(HOW_TO_GET_FULL)),
            Ok(sandbox) => Ok(sandbox),
        }
    }

    fn fall_back_to_landlock(&self, cause: &Error) -> Result<LocalSandbox> {
        let why = format!("full isolation is not available ({cause})");
        let mut sandbox = self
            .start_in(Isolation::Landlock)
            .map_err(|error| error.during(&why).help(HOW_TO_GET_FULL).after_unsupported())?;

        let shortfall = warnings::landlock_shortfall(sandbox.handle().facts().landlock_abi);
        let warning = format!(
            "{why}, so only Landlock confines commands. {shortfall} \
             To get it back: {HOW_TO_GET_FULL}"
        );
        sandbox.warnings.insert(0, warning);
        Ok(sandbox)
    }

    fn start_in(&self, tier: Isolation) -> Result<LocalSandbox> {
        let about_abi = lowered_abi_warning()?;
        let mut sandbox = LocalSandbox::new(LocalHandle::start(&self.options, tier)?);
        if tier != Isolation::None {
            sandbox.warnings.extend(about_abi);
        }

        let facts = sandbox.handle().facts();
        if !self.options.needs_no_python {
            let env = sandbox.handle().env();
            let is_home_replaced = facts.kept_home.is_some() && tier == Isolation::Full;
            let found = match &self.options.python {
                Some(named) => Some(python::check_named(named, env)?),
                None if is_home_replaced => python::find_among_shown(&sandbox, &facts, env),
                None => python::find(&sandbox),
            };
            sandbox.python = python::or_warn(found, &mut sandbox.warnings);
        }

        let home = std::env::home_dir();
        let warnings = warnings::about_the_workspace(&facts, home.as_deref(), rights::uid());
        sandbox.warnings.extend(warnings);

        let about_git = tracked::warnings(&self.options.private, &sandbox, &facts);
        sandbox.warnings.extend(about_git);

        sandbox.handle().forget_new_stage();
        Ok(sandbox)
    }
}

// Without the environment, which may hold keys.
impl std::fmt::Debug for LocalSandboxBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("LocalSandboxBuilder")
            .field("workspace", &self.options.workspace)
            .finish_non_exhaustive()
    }
}
