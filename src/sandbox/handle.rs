//! The running local sandbox, as the rest of the crate uses it.

use super::facts::SandboxFacts;
use super::standby::StandbySlot;
use crate::call::Call;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::net::AllowList;
use crate::net::proxy::{self, Proxy};
use crate::plan::{Job, Mount, REPLY_TIMEOUT};
use crate::process::{Child, Program, Runner, exit_code, secret};
use crate::shell::{quote, shell_argv};
use crate::sys::{fd, lock};
use crate::view::{IGNORE_FILE, Isolation, Layout, Network, Options, Protection, Setup, programs};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Clones share the sandbox. They do not keep it running: its owner closes it.
#[derive(Clone)]
pub(crate) struct LocalHandle(Arc<Inner>);

struct Inner {
    runner: Arc<Runner>,
    asked: Options,
    tier: Isolation,
    workspace: PathBuf,
    env: BTreeMap<OsString, OsString>,
    landlock: u32,
    scratch: Option<PathBuf>,
    tmp_bytes: Option<u64>,
    files: Mutex<Files>,
    proxy: Option<Proxy>,
    standby: StandbySlot,
}

struct Files {
    layout: Layout,
    /// Each protected path, with the file that was there. Holding that keeps its number from reuse.
    watched: Vec<(PathBuf, Protection, Option<File>)>,
}

fn listen(runner: &Arc<Runner>, port: u16) -> Result<TcpListener> {
    Ok(runner
        .fetch(&Job::ListenTcp(port), &Call::within(REPLY_TIMEOUT))?
        .into())
}

impl LocalHandle {
    pub(super) fn start(asked: &Options, tier: Isolation) -> Result<Self> {
        let allowed = if let Some(Network::Allow(entries)) = &asked.network {
            Some(AllowList::parse(entries)?)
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
                mut env,
                watched,
                ..
            },
        ) = Runner::start(decide)?;
        let watched = watched.into_iter().filter(|_| tier == Isolation::Full);
        let watched = watched
            .map(|(path, protection)| (path.clone(), protection, fd::locate(&path).ok()))
            .collect();
        let mut proxy = None;
        if let Some(allowed) = allowed {
            let started = Proxy::start(listen(&runner, proxy::PORT)?, allowed)?;
            env.extend(
                started
                    .variables()
                    .map(|(name, value)| (name.into(), value.into()))
                    .chain(asked.env.clone()),
            );
            proxy = Some(started);
        }
        let hidden: Vec<_> = layout.hidden.iter().cloned().collect();
        let sandbox = Self(Arc::new(Inner {
            runner,
            asked: asked.clone(),
            tier,
            workspace: layout.workspace.clone(),
            env,
            landlock: plan.landlock,
            scratch: plan.scratch,
            tmp_bytes: plan.view.map(|view| view.private_bytes),
            files: Mutex::new(Files { layout, watched }),
            proxy,
            standby: StandbySlot::default(),
        }));
        sandbox.ignore_in_git(&hidden);
        Ok(sandbox)
    }

    pub(crate) fn workspace(&self) -> &Path {
        &self.0.workspace
    }

    pub(crate) fn isolation(&self) -> Isolation {
        self.0.tier
    }

    /// The variables that every command gets.
    pub(crate) fn env(&self) -> &BTreeMap<OsString, OsString> {
        &self.0.env
    }

    /// Starts jobs in the sandbox.
    #[cfg(any(feature = "codex", feature = "acp"))]
    pub(crate) fn runner(&self) -> &Arc<Runner> {
        &self.0.runner
    }

    pub(crate) fn facts(&self) -> SandboxFacts {
        let (asked, layout) = (&self.0.asked, &lock(&self.0.files).layout);
        let shown = |kinds: &[Mount]| {
            layout
                .shown
                .iter()
                .filter(|(_, mount)| kinds.contains(mount))
                .map(|(path, _)| path.clone())
                .collect()
        };
        SandboxFacts {
            workspace: self.0.workspace.clone(),
            isolation: self.0.tier,
            landlock_abi: self.0.landlock,
            network: asked
                .network
                .clone()
                .unwrap_or(if self.0.tier == Isolation::Full {
                    Network::Off
                } else {
                    Network::Host
                }),
            read_only: asked.read_only,
            readable: shown(&[Mount::Read, Mount::Cache]),
            writable: shown(&[Mount::Write]),
            hidden: layout.hidden.iter().cloned().collect(),
            replaced: shown(&[Mount::Private]),
            variable_names: self
                .0
                .env
                .keys()
                .map(|name| name.to_string_lossy().into())
                .collect(),
            memory_mib: asked.memory_mib,
            processes: asked.processes,
            file_mib: asked.file_mib,
            tmp_mib: self.0.tmp_bytes.map(|bytes| bytes >> 20),
            warm_helper: asked.warm_helper,
        }
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        self.0
            .asked
            .env
            .values()
            .filter_map(|value| secret(value))
            .collect()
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
        lock(&self.0.files).layout.refuse_planted_links(path)?;
        let (existed, opened) = (path.exists(), open()?);
        self.hide(path)
            .map(|()| opened)
            .inspect_err(|_| drop((!existed).then(|| std::fs::remove_file(path))))
    }

    /// Whether `hide` would work, for a file that is not there yet.
    #[cfg(feature = "cli")]
    pub(crate) fn can_hide(&self, path: &Path) -> Result<()> {
        lock(&self.0.files)
            .layout
            .protect(path, Protection::Hide, true)
            .map(drop)
    }

    /// Keeps a program that runs on the host out of commands' reach, or fails.
    pub(crate) fn secure(&self, program: &mut Program) -> Result<()> {
        let precautions = programs::precautions(
            &lock(&self.0.files).layout,
            &program.argv,
            &program.dir,
            &program.path_variable(),
        )?;
        for file in &precautions.frozen {
            self.protect(file, Protection::Freeze)
                .context(format_args!(
                    "cannot keep {} from being rewritten",
                    file.display()
                ))?;
        }
        program.env.extend(precautions.env);
        Ok(())
    }

    fn protect(&self, path: &Path, protection: Protection) -> Result<()> {
        let mut files = lock(&self.0.files);
        let guards = files.layout.protect(path, protection, true)?;
        if !guards.is_empty() {
            self.0.runner.guard(&guards)?;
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
        let Files { layout, watched } = &mut *lock(&self.0.files);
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
                    .and_then(|guards| self.0.runner.guard(&guards));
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
            .filter_map(|path| path.strip_prefix(self.workspace()).ok()?.to_str());
        let patterns: Vec<_> = inside.map(|path| quote(&format!("/{path}"))).collect();
        if !patterns.is_empty() && self.0.tier == Isolation::Full {
            let command = format!("printf '%s\\n' {} >>~/{IGNORE_FILE}", patterns.join(" "));
            let _ = self.execute(
                &command,
                Path::new("/"),
                &Call::within(Duration::from_secs(60)),
                &mut io::sink(),
                &mut io::sink(),
            );
        }
    }

    /// A listener on the loopback interface that commands see.
    #[cfg(feature = "acp")]
    pub(crate) fn listen(&self, port: u16) -> Result<TcpListener> {
        listen(&self.0.runner, port)
    }

    pub(crate) fn on_refusal(&self, tell: impl Fn(&str, &str) + Send + Sync + 'static) {
        if let Some(proxy) = &self.0.proxy {
            proxy.on_refusal(Box::new(tell));
        }
    }

    fn shell_job(&self, command: &str, cwd: &Path) -> Job {
        Job::exec(cwd, shell_argv(command), self.env())
    }

    fn spawn(&self, command: &str, cwd: &Path, call: &Call) -> Result<Child> {
        // Our own want of descriptors passes, so it is a refusal and not the end of the run.
        let spawned = call
            .cancel_event()
            .map_err(Error::from)
            .and_then(|_| self.0.runner.spawn(&self.shell_job(command, cwd), None));
        spawned.map_err(|error| {
            if error.kind() == ErrorKind::Io {
                Error::new(ErrorKind::Denied, format!("no room to start it: {error}"))
            } else {
                error
            }
        })
    }

    pub(super) fn execute(
        &self,
        command: &str,
        cwd: &Path,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        self.renew_guards()?;

        // A back end that wraps us may have changed the command since the standby was named.
        let standby = call
            .standby()
            .filter(|standby| self.0.asked.warm_helper && standby.stands_for(command, cwd));
        let warm = match standby {
            Some(standby) => self.0.standby.hand_over(standby, call)?,
            None => None,
        };
        let mut child = match warm {
            Some(child) => child,
            None => self.spawn(command, cwd, call)?,
        };

        let code = exit_code(child.pump(call, stdout, stderr)?);
        child.keep();

        // After a failure the standby would most likely fail to load too.
        if let Some(standby) = standby
            && code == 0
        {
            let job = self.shell_job(&standby.command, &standby.cwd);
            self.0.standby.prepare(&self.0.runner, &standby.key, &job);
        }
        Ok(code)
    }

    /// Opens a regular file with a command's rights.
    pub(crate) fn open(&self, path: &Path, call: &Call) -> Result<File> {
        self.renew_guards()?;
        Ok(self.0.runner.fetch(&Job::Open(path.into()), call)?.into())
    }

    /// Starts killing what finished commands left running.
    pub(super) fn kill_leftovers(&self) {
        self.0.runner.sweep();
    }

    pub(super) fn close(&self) -> Result<()> {
        let closed = self.0.runner.close();
        // The warden has removed it, unless the warden was killed.
        let _ = self.0.scratch.as_ref().map(std::fs::remove_dir_all);
        self.0.standby.discard();
        self.0.proxy.iter().for_each(Proxy::stop);
        closed
    }
}
