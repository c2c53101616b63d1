//! The supervisor's life: confine itself, serve the host, and kill what is left.

use super::serve::Supervisor;
use super::{cgroup, confine};
use crate::error::{Context, Result};
use crate::jail::job::{JobLimit, JobSettings};
use crate::jail::{proc_settings, reply};
use crate::plan::tag::TagCounter;
use crate::plan::{Ceiling, Plan, Tally, attachment};
use crate::sys::cgroup::Entrance;
use crate::sys::process::{self, SingleThreaded};
use crate::sys::rights::{self, Resource, THIS_PROCESS};
use crate::sys::signal::{SIGCHLD, Signals};
use crate::sys::socket::Channel;
use crate::sys::{self, seccomp};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

/// A sandbox that is built, and has no job yet.
struct Built {
    supervisor: Supervisor,
    child_signals: Signals,
    for_the_host: Vec<File>,
}

/// Returns when the sandbox has ended. `warden` is a pidfd.
pub(crate) fn main(
    single_threaded: SingleThreaded,
    plan: &Plan,
    tally: Tally,
    host: &Channel,
    warden: &OwnedFd,
) {
    process::set_name(c"agent-sandbox");
    let mut built = match build(single_threaded, plan, tally) {
        Ok(built) => built,
        Err(error) => {
            reply::failed(host, &error);
            return;
        }
    };

    report_built(host, built.for_the_host);

    // However serving ends, by an error too, the sandbox ends with it.
    let _ = built.supervisor.serve(host, warden, &built.child_signals);
    built.supervisor.kill_all(&built.child_signals);
}

/// Our copies of the descriptors are closed here, before the first fork.
fn report_built(host: &Channel, for_the_host: Vec<File>) {
    let fds: Vec<_> = for_the_host.iter().map(File::as_fd).collect();
    reply::done(host, &fds);
}

fn build(single_threaded: SingleThreaded, plan: &Plan, tally: Tally) -> Result<Built> {
    let cookie = sys::random()?;
    let tags = if plan.confined {
        TagCounter::for_confined_jobs()?
    } else {
        TagCounter::for_free_jobs()?
    };
    let limits = prepare_limits(plan)?;
    process::adopt_orphans()?;

    // Opened while the cgroup is still in view.
    let entrance = open_cgroup(plan)?;
    let mut for_the_host = confine::apply(plan)?;
    if let (Some(planned), Some(entrance)) = (&plan.cgroup, &entrance) {
        cgroup::try_entering(single_threaded, entrance).context(planned.refusal())?;
    }

    let mut referrals = None;
    let mut saved = Vec::new();
    if plan.confined {
        let on_stage = plan.stage.is_some();
        referrals =
            seccomp::install(cookie, on_stage).context("cannot install the seccomp filter")?;
        saved = proc_settings::save().context("cannot read our settings in /proc")?;
    }
    if plan.view.is_some() {
        let has_listener = referrals.is_some();
        for_the_host.push(attachment::write(&has_listener)?);
    }
    let settings = JobSettings {
        cookie,
        limits,
        saved,
        cgroup: entrance,
    };

    let child_signals = Signals::new(&[SIGCHLD]).context("cannot watch for children")?;
    Ok(Built {
        supervisor: Supervisor::new(single_threaded, tags, settings, referrals, tally),
        child_signals,
        for_the_host,
    })
}

/// The supervisor stays outside, so that it is neither slowed nor killed with the jobs.
fn open_cgroup(plan: &Plan) -> Result<Option<Entrance>> {
    let Some(planned) = &plan.cgroup else {
        return Ok(None);
    };
    let entrance = Entrance::open(&planned.path()).context(planned.refusal())?;
    Ok(Some(entrance))
}

/// Raises our own limit on descriptors, and returns the limits that each job is to set.
///
/// The plan's limits do not bind the supervisor, which must go on working when jobs reach them.
fn prepare_limits(plan: &Plan) -> io::Result<Vec<JobLimit>> {
    // We hold descriptors for every job. Programs get back the limit that the host had.
    let mut limits = vec![JobLimit {
        resource: Resource::OpenFiles,
        limit: rights::raise_open_files()?,
    }];

    for &Ceiling { resource, most } in &plan.limits {
        let inherited = rights::limit(THIS_PROCESS, resource)?;
        limits.push(JobLimit {
            resource,
            limit: inherited.at_most(most),
        });
    }
    Ok(limits)
}
