//! The local sandbox at work.

use super::layout::{Layout, Protection};
use super::proxy::Proxy;
use super::setup::{IGNORE_FILE, Setup};
use super::warm::Warm;
use super::{FileContent, Isolation, LocalSandboxBuilder, Network, Sandbox};
use crate::call::Call;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::process::{Child, Job, Mount, PATIENCE, Runner, exit_code, quote, shell_argv};
use crate::sys::{fd, lock, rights};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// A sandbox on this machine, made without root and without any outside program.
///
/// It is one sandbox for its whole life: commands share its processes, loopback, `/tmp` and home.
/// Nothing in it survives its drop, or the death of this process.
///
/// ```
/// use agent_socket::{Host, LocalSandbox};
///
/// # let project = tempfile::tempdir()?;
/// # if LocalSandbox::builder(&project).start().is_err() && std::env::var("CI").is_err() {
/// #     return Ok(eprintln!("SKIPPED: it needs full isolation"));
/// # }
/// let host = Host::builder().sandbox(LocalSandbox::builder(&project).start()?).build()?;
/// let output = host.execute("touch here; touch /usr/there", std::time::Duration::from_secs(30))?;
/// assert!(project.path().join("here").exists() && output.stderr().contains("Read-only"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct LocalSandbox {
    pub(crate) runner: Arc<Runner>,
    asked: LocalSandboxBuilder,
    tier: Isolation,
    workspace: PathBuf,
    python: String,
    pub(crate) env: BTreeMap<OsString, OsString>,
    landlock: u32,
    scratch: Option<PathBuf>,
    tmp_bytes: Option<u64>,
    pub(super) files: Mutex<Files>,
    proxy: Option<Proxy>,
    warm: Warm,
    pub(super) warnings: Vec<String>,
}

pub(super) struct Files {
    pub(super) layout: Layout,
    /// Each protected path, with the file that was there. Holding that keeps its number from reuse.
    watched: Vec<(PathBuf, Protection, Option<File>)>,
}

impl LocalSandbox {
    /// Starts describing a sandbox whose workspace is the folder `workspace`.
    pub fn builder(workspace: impl AsRef<Path>) -> LocalSandboxBuilder {
        LocalSandboxBuilder {
            workspace: workspace.as_ref().into(),
            ..Default::default()
        }
    }

    /// The tier in force, which is never `Auto`.
    pub fn isolation(&self) -> Isolation {
        self.tier
    }

    /// What the owner should be told, such as a weaker tier or a missing Python. The library prints nothing.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(super) fn start(asked: &LocalSandboxBuilder, tier: Isolation) -> Result<Self> {
        let allowed = if let Some(Network::Allow(entries)) = &asked.network {
            Some(super::proxy::parse(entries)?)
        } else {
            None
        };
        let decide =
            || Setup::new(asked, tier).map(|mut setup| (std::mem::take(&mut setup.plan), setup));
        let (
            runner,
            plan,
            Setup {
                layout,
                env,
                watched,
                ..
            },
        ) = Runner::start(decide)?;
        let watched = watched.into_iter().filter(|_| tier == Isolation::Full);
        let watched = watched
            .map(|(path, protection)| (path.clone(), protection, fd::locate(&path).ok()))
            .collect();
        let mut sandbox = Self {
            runner,
            asked: asked.clone(),
            tier,
            workspace: layout.workspace.clone(),
            python: String::new(),
            env,
            landlock: plan.landlock,
            scratch: plan.scratch,
            tmp_bytes: plan.view.map(|view| view.private_bytes),
            files: Mutex::new(Files { layout, watched }),
            proxy: None,
            warm: Warm::default(),
            warnings: Vec::new(),
        };
        if let Some(allowed) = allowed {
            let proxy = Proxy::start(sandbox.listen(super::proxy::PORT)?, allowed)?;
            sandbox.env.extend(
                proxy
                    .variables()
                    .map(|(name, value)| (name.into(), value.into()))
                    .chain(asked.env.clone()),
            );
            sandbox.proxy = Some(proxy);
        }
        let hidden: Vec<_> = lock(&sandbox.files).layout.hidden.iter().cloned().collect();
        sandbox.ignore_in_git(&hidden);
        if !asked.needs_no_python {
            sandbox.choose_python()?;
        }
        sandbox.warn_of_the_workspace();
        Ok(sandbox)
    }

    fn choose_python(&mut self) -> Result<()> {
        let found = match &self.asked.python {
            None => super::find_python(self),
            Some(python) => {
                let path = self
                    .env
                    .get(std::ffi::OsStr::new("PATH"))
                    .cloned()
                    .unwrap_or_default();
                let program = crate::process::Program::new(python)
                    .env("PATH", path)
                    .resolve()
                    .context("cannot use that Python")?;
                Some(if python.contains('/') {
                    program.to_string_lossy().into()
                } else {
                    python.clone()
                })
            }
        };
        self.warnings
            .extend(found.is_none().then(|| super::NO_PYTHON.into()));
        self.python = found.unwrap_or("python3".into());
        Ok(())
    }

    fn warn_of_the_workspace(&mut self) {
        if self.tier == Isolation::None || self.asked.read_only {
            return;
        }
        if std::env::home_dir().is_some_and(|home| home.starts_with(&self.workspace)) {
            self.warnings.push(
                "the workspace holds your home folder, so commands can read and change your keys and start-up files"
                    .into(),
            );
        }
        let top = self
            .workspace
            .ancestors()
            .find(|above| above.join(".git").exists());
        if let Some(top) = top.filter(|top| {
            lock(&self.files)
                .layout
                .mount_of(&top.join(".git"))
                .is_none()
        }) {
            self.warnings.push(format!(
                "git will not work inside, because the repository's top, {}, is above the workspace",
                top.display()
            ));
        }
        if let Ok(facts) = self.workspace.metadata()
            && facts.uid() != rights::uid()
            && facts.mode() & 0o022 == 0
        {
            self.warnings.push(format!(
                "commands cannot write the workspace, which belongs to user {}; run agent-socket as that user",
                facts.uid()
            ));
        }
    }

    /// What the Landlock tier lacks, on this kernel.
    pub(crate) fn shortfall(&self) -> String {
        let before = |abi, text| if self.landlock < abi { text } else { "" };
        format!(
            "They share the host's network, process list, terminals and /dev/shm, can change the repository's git hooks and config, \
             and can see and chmod files that they cannot read.{}{}",
            before(
                9,
                " They can connect to the host's Unix sockets, such as Docker's, systemd's or an SSH agent's."
            ),
            before(6, " They can signal your other processes."),
        )
    }

    /// Keeps a file of ours from commands, or fails.
    pub(crate) fn hide(&self, path: &Path) -> Result<()> {
        self.protect(path, Protection::Hide)?;
        self.ignore_in_git(&[path.canonicalize()?]);
        Ok(())
    }

    /// Has `open` make a file of ours, and hides it. If that fails, a new file is removed again.
    pub(crate) fn open_hidden<T>(
        &self,
        path: &Path,
        open: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        lock(&self.files).layout.refuse_planted_links(path)?;
        let (existed, opened) = (path.exists(), open()?);
        self.hide(path)
            .map(|()| opened)
            .inspect_err(|_| drop((!existed).then(|| std::fs::remove_file(path))))
    }

    /// Whether `hide` would work, for a file that is not there yet.
    #[cfg(feature = "cli")]
    pub(crate) fn can_hide(&self, path: &Path) -> Result<()> {
        lock(&self.files)
            .layout
            .protect(path, Protection::Hide, true)
            .map(drop)
    }

    pub(super) fn protect(&self, path: &Path, protection: Protection) -> Result<()> {
        let mut files = lock(&self.files);
        let guards = files.layout.protect(path, protection, true)?;
        if !guards.is_empty() {
            self.runner.guard(&guards)?;
            files.watched.push((
                std::path::absolute(path)?,
                protection,
                fd::locate(path).ok(),
            ));
        }
        Ok(())
    }

    /// A guard is lost when the host puts a new file in its place, as editors and `git config` do.
    pub(crate) fn renew_guards(&self) -> Result<()> {
        let Files { layout, watched } = &mut *lock(&self.files);
        let identity = |facts: std::io::Result<std::fs::Metadata>| {
            facts.ok().map(|facts| (facts.dev(), facts.ino()))
        };
        for (path, protection, guarded) in watched {
            let now = identity(path.metadata());
            // A link in a place that was empty is a command's, and what it leads to was never meant.
            if now.is_some()
                && now != guarded.as_ref().and_then(|file| identity(file.metadata()))
                && (guarded.is_some() || !path.is_symlink())
            {
                let file = fd::locate(path).ok();
                let renewed = layout
                    .protect(path, *protection, true)
                    .and_then(|guards| self.runner.guard(&guards));
                renewed.map_err(|error| {
                    Error::sandbox(format!("cannot protect {} again: {error}", path.display()))
                })?;
                *guarded = file;
            }
        }
        Ok(())
    }

    fn ignore_in_git(&self, hidden: &[PathBuf]) {
        let inside = hidden
            .iter()
            .filter_map(|path| path.strip_prefix(&self.workspace).ok()?.to_str());
        let patterns: Vec<_> = inside.map(|path| quote(&format!("/{path}"))).collect();
        if !patterns.is_empty() && self.tier == Isolation::Full {
            let _ = super::ask(
                self,
                &format!("printf '%s\\n' {} >>~/{IGNORE_FILE}", patterns.join(" ")),
            );
        }
    }

    /// A listener on the loopback interface that commands see.
    pub(crate) fn listen(&self, port: u16) -> Result<TcpListener> {
        Ok(self
            .runner
            .fetch(&Job::ListenTcp(port), &Call::within(PATIENCE))?
            .into())
    }

    pub(crate) fn on_refusal(&self, tell: impl Fn(&str, &str) + Send + Sync + 'static) {
        if let Some(proxy) = &self.proxy {
            proxy.on_refusal(Box::new(tell));
        }
    }

    pub(super) fn shell_job(&self, command: &str, cwd: &Path) -> Job {
        Job::exec(cwd, shell_argv(command), &self.env)
    }

    fn spawn(&self, command: &str, cwd: &Path, call: &Call) -> Result<Child> {
        // Our own want of descriptors passes, so it is a refusal and not the end of the run.
        let spawned = call
            .cancel_event()
            .map_err(Error::from)
            .and_then(|_| self.runner.spawn(&self.shell_job(command, cwd), None));
        spawned.map_err(|error| {
            if error.kind() == ErrorKind::Io {
                Error::new(ErrorKind::Denied, format!("no room to start it: {error}"))
            } else {
                error
            }
        })
    }
}

impl Sandbox for LocalSandbox {
    fn workspace(&self) -> &Path {
        &self.workspace
    }

    fn python(&self) -> &str {
        &self.python
    }

    fn execute(
        &self,
        command: &str,
        cwd: &Path,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        self.renew_guards()?;
        let helper = self
            .asked
            .warm_helper
            .then(|| Warm::wanted(command, cwd, &self.python))
            .flatten();
        let warm = helper
            .as_ref()
            .map(|helper| self.warm.take(helper, call))
            .transpose()?
            .flatten();
        let mut child = warm.map_or_else(|| self.spawn(command, cwd, call), Ok)?;
        let code = exit_code(child.pump(call, stdout, stderr)?);
        child.keep();
        if let Some(helper) = helper.filter(|_| code == 0) {
            self.warm.prepare(self, helper);
        }
        Ok(code)
    }

    fn read_file(&self, path: &Path, _: u64, call: &Call) -> Result<FileContent> {
        self.renew_guards()?;
        Ok(File::from(self.runner.fetch(&Job::Open(path.into()), call)?).into())
    }

    fn secrets(&self) -> Vec<String> {
        self.asked
            .env
            .values()
            .filter_map(|value| crate::process::secret(value))
            .collect()
    }

    fn close(&self) -> Result<()> {
        let closed = self.runner.close();
        // The warden has removed it, unless the warden was killed.
        let _ = self.scratch.as_ref().map(std::fs::remove_dir_all);
        self.warm.discard();
        self.proxy.iter().for_each(Proxy::stop);
        closed
    }

    fn describe(&self) -> Value {
        let (asked, layout) = (&self.asked, &lock(&self.files).layout);
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let shown = |write| {
            layout
                .shown
                .iter()
                .filter(|(_, mount)| {
                    **mount != Mount::Private && (**mount == Mount::Write) == write
                })
                .map(|(path, _)| text(path))
                .collect::<Vec<_>>()
        };
        let network = asked
            .network
            .clone()
            .unwrap_or(if self.tier == Isolation::Full {
                Network::Off
            } else {
                Network::Host
            });
        json!({
            "workspace": text(&self.workspace), "python": self.python, "isolation": self.tier, "landlockAbi": self.landlock,
            "readOnly": asked.read_only, "read": shown(false), "write": shown(true), "hide": layout.hidden.iter().map(text).collect::<Vec<_>>(),
            "network": network, "env": self.env.keys().map(|name| name.to_string_lossy()).collect::<Vec<_>>(),
            "memoryMiB": asked.memory_mib, "processes": asked.processes, "fileMiB": asked.file_mib,
            "tmpMiB": self.tmp_bytes.map(|bytes| bytes >> 20), "warmHelper": asked.warm_helper,
        })
    }

    fn local(&self) -> Option<&LocalSandbox> {
        Some(self)
    }
}

impl Drop for LocalSandbox {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

impl std::fmt::Debug for LocalSandbox {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("LocalSandbox")
            .field("workspace", &self.workspace)
            .field("isolation", &self.tier)
            .finish_non_exhaustive()
    }
}
