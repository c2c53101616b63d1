//! Starting a sandbox, and starting jobs in it.

use super::child::Child;
use super::link::{Built, JobKind, Link};
use super::reply::{self, Answer};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::plan::{Finding, GuardRequest, Job, Plan};
use crate::sys::socket::Channel;
use crate::sys::{fd, pty};
use crate::usage::Usage;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

/// One sandbox. It ends when it is closed, or when the runner and all its children are dropped.
pub(crate) struct Runner {
    link: Arc<Link>,
    built: Built,
}

impl Runner {
    /// One that contains processes and isolates nothing.
    pub(crate) fn unconfined() -> Result<Arc<Self>> {
        let (runner, _plan, ()) = Self::start(|| Ok((Plan::default(), ())))?;
        Ok(runner)
    }

    /// The warden loads while `decide` makes the plan. Both of its results are handed back.
    pub(crate) fn start<T>(
        decide: impl FnOnce() -> Result<(Plan, T)>,
    ) -> Result<(Arc<Self>, Plan, T)> {
        let (link, supervisors_end) = Link::start_warden()?;
        let (plan, decided) = match decide() {
            Ok(decision) => decision,
            Err(error) => {
                // There will be no supervisor, and dropping the link waits for this end to finish.
                supervisors_end.finish();
                return Err(error);
            }
        };

        let built = link.set_up(&plan, supervisors_end)?;
        let runner = Self {
            link: Arc::new(link),
            built,
        };
        Ok((Arc::new(runner), plan, decided))
    }

    /// Starts a job on the given stdout, stderr and perhaps stdin.
    pub(crate) fn launch(&self, job: &Job, stdio: &[BorrowedFd]) -> Result<Child> {
        self.launch_as(JobKind::Ordinary, job, stdio)
    }

    fn launch_as(&self, kind: JobKind, job: &Job, stdio: &[BorrowedFd]) -> Result<Child> {
        let job_file = fd::memory_file(&job.encode())?;
        let mut job_fds = vec![job_file.as_fd()];
        job_fds.extend(stdio);

        let channel = match self.link.start_job(kind, &job_fds) {
            Ok(channel) => channel,
            // The waiting reply may be old: a child that was killed since, or a fork that failed.
            // The second try gets a fresh one.
            Err(_) => self.link.start_job(kind, &job_fds)?,
        };
        Ok(Child::new(self.link.clone(), channel))
    }

    /// Starts a job whose output is piped to us. Without `stdin`, that is empty.
    pub(crate) fn spawn(&self, job: &Job, stdin: Option<BorrowedFd>) -> Result<Child> {
        self.spawn_as(JobKind::Ordinary, job, stdin)
    }

    /// Like `spawn`. Commands can at no time set this job's priority or affinity.
    pub(crate) fn spawn_fork_server(&self, job: &Job, stdin: BorrowedFd) -> Result<Child> {
        self.spawn_as(JobKind::ForkServer, job, Some(stdin))
    }

    fn spawn_as(&self, kind: JobKind, job: &Job, stdin: Option<BorrowedFd>) -> Result<Child> {
        let (stdout, jobs_stdout) = fd::pipe()?;
        let (stderr, jobs_stderr) = fd::pipe()?;
        let mut stdio = vec![jobs_stdout.as_fd(), jobs_stderr.as_fd()];
        stdio.extend(stdin);

        let child = self.launch_as(kind, job, &stdio)?;
        Ok(child.reading(stdout, stderr))
    }

    /// Like `spawn`, with a socket to the job's stdin.
    pub(crate) fn attach(&self, job: &Job) -> Result<(Child, UnixStream)> {
        let (our_end, jobs_end) = UnixStream::pair()?;
        let child = self.spawn(job, Some(jobs_end.as_fd()))?;
        Ok((child, our_end))
    }

    /// Starts a job as the leader of the terminal that has this master.
    pub(crate) fn spawn_on_terminal(&self, job: Job, master: OwnedFd) -> Result<Child> {
        let slave = pty::open_slave(&master)?;
        let child = self.launch(&job.leading_terminal(), &[slave.as_fd(); 3])?;
        Ok(child.reading_terminal(master, slave))
    }

    /// Runs a job that opens something with a command's rights, and returns that or its refusal.
    pub(crate) fn fetch(&self, job: &Job, call: &Call) -> Result<OwnedFd> {
        let (results, jobs_end) = Channel::pair()?;
        // Dropped on return, which kills a job that is stuck in its open.
        let _child = self.launch(job, &[jobs_end.as_fd(), jobs_end.as_fd()])?;
        // While we hold a copy, the job's death would not end the channel.
        drop(jobs_end);

        let cancelled = call.cancel_event()?;
        let mut fds = match reply::receive_from_job(&results, call.deadline(), &cancelled)? {
            Answer::Done(fds) => fds,
            Answer::Refused(reason) => return Err(Error::io(reason)),
        };
        fds.pop()
            .ok_or_else(|| Error::io("no descriptor is left to receive it"))
    }

    /// What became of the rows in the plan's view.
    pub(crate) fn findings_at_start(&self) -> &[Finding] {
        &self.built.findings
    }

    /// Whether the filter of a sandbox with a view can refer calls to the supervisor.
    pub(crate) fn has_listener(&self) -> bool {
        self.built.has_listener
    }

    /// The root folder of the plan's view.
    pub(crate) fn root(&self) -> Result<Arc<File>> {
        self.link.root()
    }

    /// Applies guards in the running sandbox's view, and returns a finding for each.
    pub(crate) fn add_guards(&self, request: &GuardRequest) -> Result<Vec<Finding>> {
        self.link.add_guards(request)
    }

    /// Has the stage's view, which has this top, show the workspace as it is now.
    pub(crate) fn remount_stage(&self, top: &File) -> Result<()> {
        self.link.remount_stage(top)
    }

    /// Starts killing the processes that finished calls left behind.
    pub(crate) fn kill_leftovers(&self) {
        self.link.kill_leftovers();
    }

    /// What the processes that have ended have used. After a close, that is all of them.
    pub(crate) fn usage(&self) -> Usage {
        self.link.usage()
    }

    /// Kills every process and waits for that. It fails if they are not known to be gone.
    pub(crate) fn close(&self) -> Result<()> {
        self.link.close()
    }
}
