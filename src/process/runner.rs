//! The host's handle on a warden and its supervisor.

use super::{Child, Guard, Job, LACKING, NO, Plan, START, SWEEP, YES, soon, warden};
use crate::call::Call;
use crate::error::{Context, Error, Result};
use crate::sys::fd::{self, Watch};
use crate::sys::socket::Channel;
use crate::sys::{lock, process};
use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) struct Runner {
    warden: OwnedFd,
    to_warden: Channel,
    to_supervisor: Channel,
    /// The sandbox's mount namespace. The lock also gives guards their turns.
    namespace: Mutex<Option<OwnedFd>>,
}

pub(super) fn ended() -> Error {
    Error::sandbox("the sandbox has ended: its supervisor was killed or stopped, or it was shut down")
}

/// Waits for a yes with its descriptor, if any, or for a no with its reason.
fn answer(from: &Channel, call: &Call) -> Result<Result<Option<OwnedFd>, String>> {
    let cancelled = call.cancel_event()?;
    let mut watches = [Watch::read(from), Watch::read(&*cancelled)];
    fd::poll(&mut watches, Some(call.deadline()))?;
    if !watches[0].ready() {
        return Err(Error::sandbox("the sandbox did not answer in time"));
    }
    let (message, mut fds) = from.receive().ok().flatten().ok_or_else(ended)?;
    match message.split_first() {
        Some((&YES, _)) => Ok(Ok(fds.pop())),
        Some((&LACKING, reason)) => Err(Error::sandbox(String::from_utf8_lossy(reason)).into_lacking()),
        Some((&NO, reason)) => Ok(Err(String::from_utf8_lossy(reason).into_owned())),
        _ => Ok(Err(String::from_utf8_lossy(&message).trim().to_owned())),
    }
}

fn encode(data: &impl serde::Serialize) -> Result<std::fs::File> {
    Ok(fd::memory_file(&serde_json::to_vec(data).map_err(|error| Error::invalid(error.to_string()))?)?)
}

impl Runner {
    pub(crate) fn start(plan: &Plan) -> Result<Arc<Self>> {
        let (to_warden, for_warden) = Channel::pair()?;
        let (to_supervisor, for_supervisor) = Channel::pair()?;
        let plan = encode(plan)?;
        let mut env = vec![OsString::from(format!("{}={}", warden::MARKER, std::process::id()))];
        // The program may need it to load at all.
        env.extend(std::env::var_os("LD_LIBRARY_PATH").map(|path| super::job::assignment("LD_LIBRARY_PATH", path)));
        let program = warden::program()?;
        let pid = process::spawn(&program, &["agent-socket-warden".into()], &env, for_warden.as_fd())
            .context(format_args!("cannot start {} as the sandbox's warden", program.display()))?;
        drop(for_warden);
        let warden = process::pidfd(pid).context("cannot watch the warden (Linux 5.9 or later is needed)")?;
        let runner = Self { warden, to_warden, to_supervisor, namespace: Mutex::new(None) };
        runner.to_warden.send(&[START], &[plan.as_fd(), for_supervisor.as_fd()], soon())?;
        drop(for_supervisor);
        let namespace = answer(&runner.to_supervisor, &Call::within(Duration::from_secs(30)))?;
        *lock(&runner.namespace) = namespace.map_err(Error::sandbox)?;
        Ok(Arc::new(runner))
    }

    /// Starts a job on the given stdout, stderr and perhaps stdin.
    pub(crate) fn launch(self: &Arc<Self>, job: &Job, stdio: &[BorrowedFd]) -> Result<Child> {
        let (channel, theirs) = Channel::pair()?;
        let job = fd::memory_file(&job.encode())?;
        let fds = [&[theirs.as_fd(), job.as_fd()], stdio].concat();
        self.to_supervisor.send(&[START], &fds, soon()).map_err(|_| ended())?;
        Ok(Child::new(self.clone(), channel))
    }

    /// Starts a job whose output is piped to us. Without `stdin`, that is empty.
    pub(crate) fn spawn(self: &Arc<Self>, job: &Job, stdin: Option<BorrowedFd>) -> Result<Child> {
        let ((stdout, out), (stderr, err)) = (fd::pipe()?, fd::pipe()?);
        let stdio: Vec<_> = [out.as_fd(), err.as_fd()].into_iter().chain(stdin).collect();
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
        answer(&ours, call)?.map_err(Error::io)?.ok_or_else(|| Error::io("no descriptor is left to receive it"))
    }

    /// Adds protections to the running sandbox's view.
    pub(crate) fn guard(&self, guards: &[Guard]) -> Result<()> {
        let namespace = lock(&self.namespace);
        let fds = (encode(&guards)?, namespace.as_ref().ok_or_else(ended)?);
        self.to_warden.send(&[START], &[fds.0.as_fd(), fds.1.as_fd()], soon()).map_err(|_| ended())?;
        // A late answer would be taken for the next one's, so no answer is the end of the sandbox.
        let answer = answer(&self.to_warden, &Call::new(soon(), None)).inspect_err(|_| self.to_warden.finish())?;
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
        let stuck = || Error::sandbox("some processes could not be ended; they may be stuck in the kernel");
        gone(Watch::finished(&self.to_supervisor)).then_some(()).ok_or_else(stuck)
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        let _ = self.close();
    }
}
