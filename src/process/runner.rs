//! The host's handle on a warden and its supervisor.

use super::Child;
use crate::call::{Call, after};
use crate::error::{Context, Error, Result};
use crate::jail::warden;
use crate::plan::message::{LACKING, NO, START, SWEEP, YES, soon};
use crate::plan::{Guard, Job, Plan, REPLY_TIMEOUT, assignment};
use crate::sys::fd::{self, Event, Watch};
use crate::sys::socket::Channel;
use crate::sys::{lock, process};
use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub(crate) struct Runner {
    warden: OwnedFd,
    to_warden: Channel,
    to_supervisor: Channel,
    /// Held while taking an offer.
    turn: Mutex<()>,
    /// The sandbox's mount namespace. The lock also gives guards their turns.
    namespace: Mutex<Option<OwnedFd>>,
}

pub(super) fn ended() -> Error {
    Error::sandbox(
        "the sandbox has ended: its supervisor was killed or stopped, or it was shut down",
    )
}

/// Waits for a yes with its descriptors, or for a no with its reason.
fn answer(
    from: &Channel,
    deadline: Instant,
    cancelled: Option<&Event>,
) -> Result<Result<Vec<OwnedFd>, String>> {
    let mut watches = [Watch::read(from), Watch::read_if(cancelled)];
    fd::poll(&mut watches, Some(deadline))?;
    if !watches[0].ready() {
        return Err(Error::sandbox("the sandbox did not answer in time"));
    }
    let (message, fds) = from.receive().ok().flatten().ok_or_else(ended)?;
    match message.split_first() {
        Some((&YES, _)) => Ok(Ok(fds)),
        Some((&LACKING, reason)) => {
            Err(Error::sandbox(String::from_utf8_lossy(reason)).into_unsupported())
        }
        Some((&NO, reason)) => Ok(Err(String::from_utf8_lossy(reason).into_owned())),
        _ => Ok(Err(String::from_utf8_lossy(&message).trim().to_owned())),
    }
}

fn encode(data: &impl serde::Serialize) -> Result<std::fs::File> {
    Ok(fd::memory_file(
        &serde_json::to_vec(data).map_err(|error| Error::invalid(error.to_string()))?,
    )?)
}

impl Runner {
    /// One that contains processes and isolates nothing.
    pub(crate) fn unconfined() -> Result<Arc<Self>> {
        Self::start(|| Ok((Plan::default(), ()))).map(|(runner, ..)| runner)
    }

    /// The warden loads while `decide` makes the plan.
    pub(crate) fn start<T>(
        decide: impl FnOnce() -> Result<(Plan, T)>,
    ) -> Result<(Arc<Self>, Plan, T)> {
        let (runner, for_supervisor) = Self::start_warden()?;
        let (plan, decided) = decide().inspect_err(|_| for_supervisor.finish())?;
        runner
            .set_up(&plan, for_supervisor)
            .map(|()| (Arc::new(runner), plan, decided))
    }

    fn start_warden() -> Result<(Self, Channel)> {
        let (to_warden, for_warden) = Channel::pair()?;
        let (to_supervisor, for_supervisor) = Channel::pair()?;
        let mut env = vec![OsString::from(format!(
            "{}={}",
            warden::MARKER,
            std::process::id()
        ))];
        // The program may need it to load at all.
        env.extend(
            std::env::var_os("LD_LIBRARY_PATH").map(|path| assignment("LD_LIBRARY_PATH", path)),
        );
        let program = warden::program()?;
        let pid = process::spawn(
            &program,
            &["agent-socket-warden".into()],
            &env,
            for_warden.as_fd(),
        )
        .context(format_args!(
            "cannot start {} as the sandbox's warden",
            program.display()
        ))?;
        drop(for_warden);
        let warden = process::pidfd(pid)
            .context("cannot watch the warden (Linux 5.9 or later is needed)")?;
        Ok((
            Self {
                warden,
                to_warden,
                to_supervisor,
                turn: Mutex::new(()),
                namespace: Mutex::new(None),
            },
            for_supervisor,
        ))
    }

    fn set_up(&self, plan: &Plan, for_supervisor: Channel) -> Result<()> {
        self.to_warden
            .send(
                &[START],
                &[encode(plan)?.as_fd(), for_supervisor.as_fd()],
                soon(),
            )
            .map_err(|_| ended())?;
        drop(for_supervisor);
        let namespace = answer(&self.to_supervisor, after(Duration::from_secs(30)), None)?;
        *lock(&self.namespace) = namespace.map_err(Error::sandbox)?.pop();
        Ok(())
    }

    /// Starts a job on the given stdout, stderr and perhaps stdin.
    pub(crate) fn launch(self: &Arc<Self>, job: &Job, stdio: &[BorrowedFd]) -> Result<Child> {
        let job = fd::memory_file(&job.encode())?;
        let fds = [&[job.as_fd()], stdio].concat();
        // The supervisor's offer may be old: a child that has been killed since, or a fork that failed.
        self.use_offer(&fds)
            .or_else(|_| self.use_offer(&fds))
            .map(|channel| Child::new(self.clone(), channel))
    }

    /// Hands a job to the child that waits for one, and asks for the next child.
    fn use_offer(&self, job: &[BorrowedFd]) -> Result<Channel> {
        let _turn = lock(&self.turn);
        // Offers and requests must stay in step, so no answer is the end of the sandbox.
        let offer = answer(&self.to_supervisor, after(3 * REPLY_TIMEOUT), None)
            .inspect_err(|_| self.to_warden.finish())?;
        let started = offer.map_err(Error::io).and_then(|fds| {
            let [child, channel] = <[_; 2]>::try_from(fds)
                .map_err(|_| Error::io("descriptors have run out"))?
                .map(Channel);
            Ok(child.send(&[START], job, soon()).map(|()| channel)?)
        });
        self.to_supervisor
            .send(&[START], &[], soon())
            .map_err(|_| ended())?;
        started
    }

    /// Starts a job whose output is piped to us. Without `stdin`, that is empty.
    pub(crate) fn spawn(self: &Arc<Self>, job: &Job, stdin: Option<BorrowedFd>) -> Result<Child> {
        let ((stdout, out), (stderr, err)) = (fd::pipe()?, fd::pipe()?);
        let stdio: Vec<_> = [out.as_fd(), err.as_fd()]
            .into_iter()
            .chain(stdin)
            .collect();
        Ok(self.launch(job, &stdio)?.reading(stdout, stderr))
    }

    /// Like `spawn`, with a socket to the job's stdin.
    pub(crate) fn attach(self: &Arc<Self>, job: &Job) -> Result<(Child, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        Ok((self.spawn(job, Some(theirs.as_fd()))?, ours))
    }

    /// Runs a job that opens something with a command's rights, and returns that or its refusal.
    pub(crate) fn fetch(self: &Arc<Self>, job: &Job, call: &Call) -> Result<OwnedFd> {
        let (ours, theirs) = Channel::pair()?;
        let _child = self.launch(job, &[theirs.as_fd(), theirs.as_fd()])?;
        drop(theirs);
        answer(&ours, call.deadline(), Some(&*call.cancel_event()?))?
            .map_err(Error::io)?
            .pop()
            .ok_or_else(|| Error::io("no descriptor is left to receive it"))
    }

    /// Adds protections to the running sandbox's view.
    pub(crate) fn guard(&self, guards: &[Guard]) -> Result<()> {
        let namespace = lock(&self.namespace);
        let fds = (encode(&guards)?, namespace.as_ref().ok_or_else(ended)?);
        self.to_warden
            .send(&[START], &[fds.0.as_fd(), fds.1.as_fd()], soon())
            .map_err(|_| ended())?;
        // A late answer would be taken for the next one's, so no answer is the end of the sandbox.
        let answer =
            answer(&self.to_warden, soon(), None).inspect_err(|_| self.to_warden.finish())?;
        answer.map(drop).map_err(Error::sandbox)
    }

    /// Kills the processes that finished calls left behind.
    pub(crate) fn sweep(&self) {
        let _ = self.to_supervisor.send(&[SWEEP], &[], soon());
    }

    /// Kills every process and waits for that. It fails if they are not known to be gone.
    pub(crate) fn close(&self) -> Result<()> {
        lock(&self.namespace).take();
        self.to_warden.finish();
        let gone = |watch| fd::poll(&mut [watch], Some(soon())).unwrap_or(false);
        if !gone(Watch::read(&self.warden)) {
            // The supervisor takes over when the warden dies.
            process::kill_pidfd(&self.warden);
            gone(Watch::read(&self.warden));
        }
        process::reap_pidfd(&self.warden);
        let stuck =
            || Error::sandbox("some processes could not be ended; they may be stuck in the kernel");
        gone(Watch::finished(&self.to_supervisor))
            .then_some(())
            .ok_or_else(stuck)
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        let _ = self.close();
    }
}
