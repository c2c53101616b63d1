//! The running local sandbox, as the rest of the crate uses it.

#[cfg(feature = "agents")]
use super::agents::Provisions;
use super::commands::Commands;
use super::facts::SandboxFacts;
use super::forwards::{self, Forwards};
use super::ignore;
use super::live_guards::LiveGuards;
use super::place::Place;
use super::secrets::secrets_among;
use super::server_slot::ServerSlot;
use super::stage_hold::StageHold;
#[cfg(feature = "cli")]
use super::strays::Strays;
use crate::call::Call;
use crate::error::Result;
use crate::net::proxy::{self, Proxy};
use crate::net::questions::{Outcome, Question};
use crate::net::{AllowList, CompanyProxy, Inside, Judge};
use crate::plan::Job;
use crate::process::{Program, Runner, named_helper};
use crate::shell::quote;
use crate::stage::StageRun;
use crate::sys::{cgroup, lock, remove_tree};
use crate::usage::Usage;
use crate::view::{self, IGNORE_FILE, Isolation, Machine, Options, Protection, Variables};
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

const IGNORE_TIMEOUT: Duration = Duration::from_secs(60);

/// Clones share the sandbox. They do not keep it running: its owner closes it.
#[derive(Clone)]
pub(crate) struct LocalHandle(Arc<Inner>);

struct Inner {
    runner: Arc<Runner>,
    commands: Commands,
    guards: LiveGuards,
    /// With an allow list there are both of these.
    judge: Option<Arc<Judge>>,
    proxy: Option<Proxy>,
    /// Until the sandbox is closed.
    forwards: Mutex<Option<Forwards>>,
    facts_at_start: SandboxFacts,
    place: Place,
    #[cfg(feature = "cli")]
    strays: Strays,
    /// Set by the close, if there is cause.
    #[cfg(feature = "cli")]
    warning_of_strays: std::sync::OnceLock<String>,
    /// The variables that the owner set, whose values may be keys.
    owners_env: Variables,
    scratch: Option<PathBuf>,
    cgroup: Option<PathBuf>,
    stage: StageHold,
    /// Set by the builder, before anyone else has the handle.
    #[cfg(feature = "agents")]
    provisions: std::sync::OnceLock<Provisions>,
}

impl LocalHandle {
    pub(super) fn start(asked: &Options, tier: Isolation) -> Result<Self> {
        // A mistake in the list is found before anything has started.
        let judge = judge_for(asked)?;
        let allowed = judge.as_deref().map(Judge::allow_list);
        forwards::check(asked, judge.as_deref())?;

        let decide = || {
            let machine = Machine::current();
            let (mut plan, decision) = view::decide(asked, tier, &machine)?;
            let mounts = &decision.mounts;
            forwards::add_to_plan(asked, allowed, &machine, mounts, &mut plan);

            // Last, so that no refusal has made a stage.
            let begin = |planned| StageRun::begin(planned, &decision.guards.paths_to_hide());
            let stage = plan.stage.as_mut().map(begin).transpose()?;
            Ok((plan, (decision, stage)))
        };
        let (runner, plan, (mut decision, stage)) = Runner::start(decide)?;

        let mut proxy = None;
        if let Some(judge) = &judge {
            let started = Proxy::start(listen(&runner, proxy::PORT)?, judge.clone())?;
            for (name, value) in started.variables() {
                decision.env.insert(name.into(), value.into());
            }
            // The owner's own values win over the proxy's.
            decision.env.extend(asked.env.clone());
            proxy = Some(started);
        }

        let mut facts = SandboxFacts::new(asked, &plan, &decision);
        if plan.stage.is_some() && !runner.has_listener() {
            facts
                .warnings
                .push(super::warnings::NO_FOLDER_RENAMES.into());
        }
        let inside = Inside(runner.clone());
        let forwards = Forwards::start(asked, judge.as_ref(), &inside, &mut facts.warnings)?;

        let guards = LiveGuards::start(
            runner.clone(),
            decision.mounts,
            decision.guards,
            &plan,
            decision.watched,
        )?;

        // Later sandboxes start it with the owner's rights, and so does Codex.
        if let Some(helper) = named_helper()?
            && let Err(error) = guards.protect(&helper, Protection::Freeze)
        {
            let warning = format!("commands can rewrite the helper program: {error}");
            facts.warnings.push(warning);
        }

        if let Some(stage) = &stage {
            facts.warnings.extend(stage.warnings());
            stage.expect_commits()?;
        }

        let sandbox = Self(Arc::new(Inner {
            runner: runner.clone(),
            guards,
            commands: Commands {
                runner,
                env: decision.env,
                warm_helper: asked.warm_helper,
                server: ServerSlot::default(),
            },
            judge,
            proxy,
            forwards: Mutex::new(Some(forwards)),
            place: Place::new(asked, &facts),
            facts_at_start: facts,
            #[cfg(feature = "cli")]
            strays: Strays::new(decision.scaffolding, &plan),
            #[cfg(feature = "cli")]
            warning_of_strays: Default::default(),
            owners_env: asked.env.clone(),
            scratch: plan.scratch,
            cgroup: plan.cgroup.map(|planned| planned.path()),
            stage: StageHold::new(stage),
            #[cfg(feature = "agents")]
            provisions: Default::default(),
        }));
        sandbox.ignore_in_git(&sandbox.0.guards.paths_to_hide());
        Ok(sandbox)
    }

    /// The stage is in use. Without this, the close removes one that the start has made.
    pub(crate) fn keep_stage(&self) {
        self.0.stage.set_wanted(true);
    }

    /// Takes [`Self::keep_stage`] back, since all that has run were trials of our own.
    pub(crate) fn forget_new_stage(&self) {
        self.0.stage.set_wanted(false);
    }

    /// The owner has said stop, so the close is not to wait long for commands' git.
    pub(crate) fn hurry(&self) {
        self.0.stage.hurry();
    }

    pub(crate) fn workspace(&self) -> &Path {
        &self.0.facts_at_start.workspace
    }

    pub(crate) fn isolation(&self) -> Isolation {
        self.0.facts_at_start.isolation
    }

    /// The variables that every command gets.
    pub(crate) fn env(&self) -> &Variables {
        &self.0.commands.env
    }

    /// Starts jobs in the sandbox.
    #[cfg(feature = "agents")]
    pub(crate) fn runner(&self) -> &Arc<Runner> {
        &self.0.runner
    }

    #[cfg(feature = "agents")]
    pub(super) fn set_provisions(&self, provisions: Provisions) {
        self.0.provisions.get_or_init(|| provisions);
    }

    /// What the sandbox was built with for Codex and ACP agents.
    #[cfg(feature = "agents")]
    pub(crate) fn provisions(&self) -> &Provisions {
        self.0.provisions.get_or_init(Provisions::default)
    }

    pub(crate) fn facts(&self) -> SandboxFacts {
        SandboxFacts {
            hidden: self.0.guards.hidden(),
            ..self.0.facts_at_start.clone()
        }
    }

    pub(crate) fn place(&self) -> &Place {
        &self.0.place
    }

    /// Once the sandbox is closed: the warning of what commands have left beside the workspace.
    #[cfg(feature = "cli")]
    pub(crate) fn strays(&self) -> Option<&str> {
        self.0.warning_of_strays.get().map(String::as_str)
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        let of_network = self.0.judge.iter().flat_map(|judge| judge.secrets());
        let secrets = secrets_among(&self.0.owners_env)
            .into_iter()
            .chain(of_network);
        #[cfg(feature = "agents")]
        let secrets = secrets.chain(self.provisions().secret());
        secrets.collect()
    }

    /// Keeps a file of ours from commands, or fails.
    pub(crate) fn hide(&self, path: &Path) -> Result<()> {
        self.0.guards.protect(path, Protection::Hide)?;
        self.ignore_in_git(&[path.canonicalize()?]);
        Ok(())
    }

    /// Has `open` make a file of ours, and hides it. If that fails, a new file is removed again.
    pub(crate) fn open_hidden<T>(
        &self,
        path: &Path,
        open: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.0.guards.mounts().refuse_planted_links(path)?;
        let existed = path.exists();
        let opened = open()?;

        if let Err(error) = self.hide(path) {
            drop(opened);
            if !existed {
                let _ = fs::remove_file(path);
            }
            return Err(error);
        }
        Ok(opened)
    }

    /// Whether commands can see this folder, or choose where its path leads. Without isolation
    /// nothing can be kept from them, so no folder counts as more open than another.
    pub(crate) fn shows(&self, folder: &Path) -> bool {
        if self.isolation() == Isolation::None {
            return false;
        }

        let mounts = self.0.guards.mounts();
        let is_shown = folder
            .canonicalize()
            .is_ok_and(|real| mounts.is_shown(&real));
        is_shown || mounts.is_exposed(folder)
    }

    /// Whether commands could change what the path leads to, in this run or an earlier one.
    #[cfg(feature = "agents")]
    pub(crate) fn lets_commands_change(&self, path: &Path) -> bool {
        self.isolation() == Isolation::None || self.0.guards.mounts().may_be_planted(path)
    }

    /// Whether the path, free of links, is hidden or will be once it exists.
    #[cfg(feature = "agents")]
    pub(crate) fn hides(&self, path: &Path) -> bool {
        let hidden = self.0.guards.paths_to_hide();
        hidden.iter().any(|above| path.starts_with(above))
    }

    /// Whether commands can write the host's own file at this path, which is free of links. In a
    /// stage they write a copy.
    #[cfg(feature = "agents")]
    pub(crate) fn lets_commands_write(&self, path: &Path) -> bool {
        if self.isolation() == Isolation::None {
            return true;
        }

        let guards = &self.0.guards;
        let is_staged = self.0.facts_at_start.stage.is_some() && path.starts_with(self.workspace());
        let is_guarded = self.hides(path) || guards.is_frozen(path);
        guards.mounts().is_writable(path) && !is_staged && !is_guarded
    }

    /// Whether commands could open a new file at this path until it is hidden. The path is free of
    /// links. Without mounts, whatever can be hidden is out of reach from the start.
    pub(crate) fn shows_new_file(&self, path: &Path) -> bool {
        let guards = &self.0.guards;
        if self.isolation() != Isolation::Full || !guards.mounts().is_shown(path) {
            return false;
        }

        let folder = path.parent().unwrap_or(path);
        !guards
            .hidden()
            .iter()
            .any(|above| folder.starts_with(above))
    }

    /// Whether `hide` would work, for a file that is not there yet.
    #[cfg(feature = "cli")]
    pub(crate) fn can_hide(&self, path: &Path) -> Result<()> {
        self.0.guards.check(path, Protection::Hide)
    }

    /// Whether files that the owner has not asked for may be made in this folder, and be hidden.
    #[cfg(feature = "cli")]
    pub(crate) fn check_place_for_own_files(&self, folder: &Path) -> Result<()> {
        let mounts = self.0.guards.mounts();
        mounts.refuse_planted_links(folder)?;

        // It need not exist yet.
        let real = folder
            .ancestors()
            .find_map(|above| above.canonicalize().ok());
        if real.is_some_and(|real| real.starts_with(self.workspace())) {
            return Err(crate::Error::invalid("it lies in the workspace"));
        }
        self.can_hide(&folder.join("new"))
    }

    /// Keeps a program that runs on the host out of commands' reach, or fails.
    pub(crate) fn secure(&self, program: &mut Program) -> Result<()> {
        self.0.guards.secure(program)
    }

    /// A guard is lost when the host puts a new file in its place, as editors and `git config` do.
    /// So this comes before every effect. An error of the kind `Denied` refuses that one call.
    pub(crate) fn renew_guards(&self) -> Result<()> {
        self.0.guards.renew()
    }

    /// Has commands' git pass over what is hidden in the workspace. It is only a convenience, so a
    /// failure is let be.
    fn ignore_in_git(&self, hidden: &[PathBuf]) {
        let mut patterns = Vec::new();
        for path in hidden {
            if let Ok(inside) = path.strip_prefix(self.workspace()) {
                patterns.push(quote(&ignore::pattern_for(inside)));
            }
        }
        if patterns.is_empty() || self.isolation() != Isolation::Full {
            return;
        }

        // The private home exists only inside, so a command has to write the file.
        let command = format!("printf '%s\\n' {} >>~/{IGNORE_FILE}", patterns.join(" "));
        let call = Call::within(IGNORE_TIMEOUT);
        let cwd = Path::new("/");
        let _ = self.execute(&command, cwd, &call, &mut io::sink(), &mut io::sink());
    }

    /// A listener on the loopback interface that commands see.
    #[cfg(feature = "agents")]
    pub(crate) fn listen(&self, port: u16) -> Result<TcpListener> {
        listen(&self.0.runner, port)
    }

    pub(crate) fn on_refusal(&self, tell: impl Fn(&str, &str) + Send + Sync + 'static) {
        if let Some(judge) = &self.0.judge {
            judge.on_refusal(Box::new(tell));
        }
    }

    /// Sets who puts endpoints to the owner, if the sandbox is to ask about them.
    pub(crate) fn on_question(&self, ask: impl Fn(&Question) -> Outcome + Send + Sync + 'static) {
        if let Some(judge) = &self.0.judge {
            judge.on_question(Box::new(ask));
        }
    }

    pub(super) fn execute(
        &self,
        command: &str,
        cwd: &Path,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        let guards = &self.0.guards;
        self.0
            .commands
            .run(command, cwd, call, guards, stdout, stderr)
    }

    /// Opens a regular file with a command's rights.
    pub(crate) fn open(&self, path: &Path, call: &Call) -> Result<File> {
        self.renew_guards()?;
        let file = self.0.runner.fetch(&Job::Open(path.into()), call)?;
        Ok(file.into())
    }

    /// What the sandbox's processes that have ended have used.
    pub(crate) fn usage(&self) -> Usage {
        self.0.runner.usage()
    }

    /// Starts killing what finished commands left running.
    pub(super) fn kill_leftovers(&self) {
        self.0.commands.server.condemn();
        self.0.runner.kill_leftovers();
    }

    pub(super) fn close(&self) -> Result<()> {
        self.0.stage.close(
            &|line, call, stdout, stderr| self.execute(line, Path::new("/"), call, stdout, stderr),
            || self.end_sandbox(),
        )
    }

    fn end_sandbox(&self) -> Result<()> {
        #[cfg(feature = "cli")]
        if let Ok(root) = self.0.runner.root()
            && let Some(warning) = self.0.strays.look(&root)
        {
            self.0.warning_of_strays.get_or_init(|| warning);
        }

        let closed = self.0.runner.close();

        // The warden has removed these, unless the warden was killed.
        if let Some(scratch) = &self.0.scratch {
            let _ = remove_tree(scratch);
        }
        if let Some(path) = &self.0.cgroup {
            let _ = cgroup::remove(path);
        }

        self.0.commands.server.discard();
        if let Some(proxy) = &self.0.proxy {
            proxy.stop();
        }
        let forwards = lock(&self.0.forwards).take();
        drop(forwards);

        self.0.guards.release_stage();
        closed
    }
}

fn judge_for(asked: &Options) -> Result<Option<Arc<Judge>>> {
    let Some(entries) = asked.allow_list() else {
        return Ok(None);
    };

    let mut judge = Judge::new(AllowList::parse(&entries)?);
    if let Some(url) = &asked.upstream {
        judge = judge.behind(CompanyProxy::parse(url)?);
    }
    if asked.ask_network {
        judge = judge.asking();
    }
    Ok(Some(Arc::new(judge)))
}

fn listen(runner: &Arc<Runner>, port: u16) -> Result<TcpListener> {
    Inside(runner.clone()).listen((Ipv4Addr::LOCALHOST, port))
}
