//! The host's connection to one warden and its supervisor, and all that it says to them.

use super::helper::warden_program;
use super::reply::{self, Answer, sandbox_ended};
use crate::call::after;
use crate::error::{Context, Error, Result};
use crate::jail::entry;
use crate::plan::message::{AboutJob, Message, ToJob, ToSupervisor, ToWarden, reply_deadline};
use crate::plan::{Finding, GuardRequest, Plan, REPLY_TIMEOUT, Tally, assignment, attachment};
use crate::sys::fd::{self, Watch};
use crate::sys::socket::Channel;
use crate::sys::{Pid, exec, lock, process};
use crate::usage::Usage;
use std::env;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const SET_UP_TIMEOUT: Duration = Duration::from_secs(30);
/// Longer than other waits, because the supervisor competes with all that commands have started.
const FORK_TIMEOUT: Duration = REPLY_TIMEOUT.saturating_mul(3);
/// How long the supervisor gets to kill and count what is left, before the warden kills it all.
const LAST_COUNT_TIMEOUT: Duration = Duration::from_secs(2);
/// A remount takes longer the more names commands have looked up.
const REMOUNT_TIMEOUT: Duration = Duration::from_secs(30);
/// Added to the wait for each guard of a request. It is many times what one takes.
const TIME_FOR_A_GUARD: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum JobKind {
    Ordinary,
    /// The supervisor keeps commands from changing what its forks would inherit.
    ForkServer,
}

/// What the supervisor says of a sandbox with a view.
#[derive(Default)]
pub(super) struct Built {
    /// One for each of the plan's rows.
    pub(super) findings: Vec<Finding>,
    pub(super) has_listener: bool,
}

/// The runner and each of its children share it. The sandbox ends when the last lets go.
pub(super) struct Link {
    /// A pidfd.
    warden: OwnedFd,
    to_warden: Channel,
    to_supervisor: Channel,
    tally: Tally,
    /// Held from taking a waiting child until the next one is asked for.
    launch_turn: Mutex<()>,
    /// The sandbox's mount namespace. The lock also gives guards their turns.
    namespace: Mutex<Option<OwnedFd>>,
    /// The root folder in that namespace.
    root: Mutex<Option<Arc<File>>>,
}

impl Link {
    /// Starts a warden. Also returns the supervisor's end of its channel, for [`Self::set_up`].
    pub(super) fn start_warden() -> Result<(Self, Channel)> {
        let (to_warden, wardens_end) = Channel::pair()?;
        let (to_supervisor, supervisors_end) = Channel::pair()?;
        let tally = Tally::new()?;

        let pid = spawn_warden(wardens_end)?;
        let warden = process::pidfd(pid)
            .context("cannot watch the warden (Linux 5.9 or later is needed)")?;

        // An agent keeps the limit that the user gave, though the command has raised its own. The
        // warden reads it only once it has its plan, and a higher one would do no harm.
        let _ = crate::sys::rights::unraise_open_files(pid);

        let link = Self {
            warden,
            to_warden,
            to_supervisor,
            tally,
            launch_turn: Mutex::new(()),
            namespace: Mutex::new(None),
            root: Mutex::new(None),
        };
        Ok((link, supervisors_end))
    }

    /// Has the sandbox built, and waits until it is.
    pub(super) fn set_up(&self, plan: &Plan, supervisors_end: Channel) -> Result<Built> {
        let has_view = plan.view.is_some();
        let stage_lock = plan.stage.as_ref().and_then(|stage| stage.lock.as_ref());
        let plan = attachment::write(plan)?;
        let mut fds = vec![plan.as_fd(), self.tally.as_fd(), supervisors_end.as_fd()];
        fds.extend(stage_lock.map(File::as_fd));
        ToWarden::SetUp
            .send(&self.to_warden, &fds)
            .map_err(|_| sandbox_ended())?;
        // While we hold a copy, the supervisor's death would not end its channel.
        drop(supervisors_end);

        let fds = match reply::receive(&self.to_supervisor, after(SET_UP_TIMEOUT))? {
            Answer::Done(fds) => fds,
            Answer::Refused(reason) => return Err(Error::sandbox(reason)),
        };
        if !has_view {
            return Ok(Built::default());
        }

        let Ok([namespace, root, findings, has_listener]) = <[OwnedFd; 4]>::try_from(fds) else {
            return Err(Error::io("descriptors have run out"));
        };
        *lock(&self.namespace) = Some(namespace);
        *lock(&self.root) = Some(Arc::new(root.into()));
        // No command has run yet, so the supervisor can be believed.
        Ok(Built {
            findings: attachment::read(findings)?,
            has_listener: attachment::read(has_listener)?,
        })
    }

    pub(super) fn root(&self) -> Result<Arc<File>> {
        lock(&self.root).clone().ok_or_else(sandbox_ended)
    }

    /// Hands a job to the child that waits for one, and asks for the next child.
    ///
    /// `job_fds` are those of [`ToJob::Run`]. Returns the job channel.
    pub(super) fn start_job(&self, kind: JobKind, job_fds: &[BorrowedFd]) -> Result<Channel> {
        let _turn = lock(&self.launch_turn);
        let forked = self.receive_or_end_sandbox(&self.to_supervisor, after(FORK_TIMEOUT))?;
        let started = hand_over(forked, kind, job_fds);

        // Also after a failure, so that exactly one reply is always on its way or waiting.
        ToSupervisor::ForkNext
            .send(&self.to_supervisor, &[])
            .map_err(|_| sandbox_ended())?;
        started
    }

    /// Only an error of the kind `Sandbox` means that the sandbox has ended.
    pub(super) fn add_guards(&self, request: &GuardRequest) -> Result<Vec<Finding>> {
        let turn = lock(&self.namespace);
        let namespace = turn.as_ref().ok_or_else(sandbox_ended)?;
        let root = self.root()?;
        let attached = attachment::write(request)?;
        ToWarden::AddGuards
            .send(
                &self.to_warden,
                &[attached.as_fd(), namespace.as_fd(), root.as_fd()],
            )
            .map_err(|_| sandbox_ended())?;

        let count = u32::try_from(request.guards.len()).unwrap_or(u32::MAX);
        let deadline = after(REPLY_TIMEOUT + TIME_FOR_A_GUARD * count);
        let findings = match self.receive_or_end_sandbox(&self.to_warden, deadline)? {
            Answer::Done(mut fds) => fds.pop(),
            Answer::Refused(reason) => return Err(Error::io(reason)),
        };
        let findings = findings.ok_or_else(|| Error::io("descriptors have run out"))?;
        Ok(attachment::read(findings)?)
    }

    /// Only an error of the kind `Sandbox` means that the sandbox has ended.
    pub(super) fn remount_stage(&self, top: &File) -> Result<()> {
        let turn = lock(&self.namespace);
        let namespace = turn.as_ref().ok_or_else(sandbox_ended)?;
        ToWarden::RemountStage
            .send(&self.to_warden, &[namespace.as_fd(), top.as_fd()])
            .map_err(|_| sandbox_ended())?;

        match self.receive_or_end_sandbox(&self.to_warden, after(REMOUNT_TIMEOUT))? {
            Answer::Done(_) => Ok(()),
            Answer::Refused(reason) => Err(Error::io(reason)),
        }
    }

    pub(super) fn kill_leftovers(&self) {
        // If the supervisor is gone, so are they.
        let _ = ToSupervisor::KillLeftovers.send(&self.to_supervisor, &[]);
    }

    pub(super) fn usage(&self) -> Usage {
        let total = self.tally.read();
        total.map(Usage::of_processes).unwrap_or_default()
    }

    /// Requests and replies must stay in step: a late reply would be taken for the next request's.
    /// So one that is missing or unknown is the end of the sandbox.
    fn receive_or_end_sandbox(&self, channel: &Channel, deadline: Instant) -> Result<Answer> {
        let answer = reply::receive(channel, deadline);
        if answer.is_err() {
            self.end_sandbox();
        }
        answer
    }

    /// Has the warden kill every process, and does not wait for that.
    pub(super) fn end_sandbox(&self) {
        self.to_warden.finish();
    }

    /// Kills every process and waits for that. It fails if they are not known to be gone.
    pub(super) fn close(&self) -> Result<()> {
        // These descriptors would keep the sandbox's mounts, and their memory, alive.
        *lock(&self.namespace) = None;
        *lock(&self.root) = None;

        // Only the supervisor can count what still runs, so it has the first turn.
        self.to_supervisor.finish();
        let mut watches = [Watch::finished(&self.to_supervisor)];
        let _ = fd::poll(&mut watches, Some(after(LAST_COUNT_TIMEOUT)));
        self.end_sandbox();

        if !becomes_ready(Watch::read(&self.warden)) {
            // The supervisor takes over when the warden dies.
            process::kill_pidfd(&self.warden);
            becomes_ready(Watch::read(&self.warden));
        }
        process::reap_pidfd(&self.warden);

        let supervisor_ended = becomes_ready(Watch::finished(&self.to_supervisor));
        if !supervisor_ended {
            return Err(Error::sandbox(
                "some processes could not be ended; they may be stuck in the kernel",
            ));
        }
        Ok(())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

/// The warden gets its channel as stdin, and none of the host's variables that it can do without.
fn spawn_warden(wardens_end: Channel) -> Result<Pid> {
    let mut variables = vec![assignment(entry::MARKER, std::process::id().to_string())];
    // The program may need it to load at all.
    if let Some(path) = env::var_os("LD_LIBRARY_PATH") {
        variables.push(assignment("LD_LIBRARY_PATH", path));
    }

    let program = warden_program()?;
    let argv = ["agent-socket-warden".into()];
    let spawned = exec::spawn(&program, &argv, &variables, wardens_end.as_fd());

    let program = program.display();
    spawned.context(format_args!(
        "cannot start {program} as the sandbox's warden"
    ))
}

/// Gives a job to the child that the supervisor has reported, and returns the job channel.
fn hand_over(forked: Answer, kind: JobKind, job_fds: &[BorrowedFd]) -> Result<Channel> {
    let channels = match forked {
        Answer::Done(channels) => channels,
        Answer::Refused(reason) => return Err(Error::io(reason)),
    };
    let Ok([to_child, job_channel]) = <[OwnedFd; 2]>::try_from(channels) else {
        return Err(Error::io("descriptors have run out"));
    };

    // The child is shielded as the newest only until `ForkNext`, so the mark must come before that.
    if kind == JobKind::ForkServer {
        AboutJob::ServesForks.send(&job_channel, &[])?;
    }
    ToJob::Run.send(&to_child, job_fds)?;
    Ok(job_channel.into())
}

/// Waits for at most [`REPLY_TIMEOUT`].
fn becomes_ready(watch: Watch) -> bool {
    fd::poll(&mut [watch], Some(reply_deadline())).unwrap_or(false)
}
