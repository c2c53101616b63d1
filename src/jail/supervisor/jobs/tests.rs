//! The table of jobs, with the test's own children for jobs and the test for a host.

use super::*;
use crate::plan::tag::TagCounter;
use crate::sys::fd;
use crate::sys::signal::{SIGKILL, SIGTERM};
use std::cell::RefCell;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;
use std::{env, thread};

struct Fixture {
    jobs: Jobs,
    drains: Drains,
    tags: TagCounter,
}

struct TestJob {
    process: Child,
    host_end: Channel,
}

impl Fixture {
    fn new() -> Self {
        Self {
            jobs: Jobs::default(),
            drains: Drains::default(),
            tags: TagCounter::for_free_jobs().unwrap(),
        }
    }

    /// Starts a process that lives until it is signalled or waited for.
    fn start_job(&mut self) -> TestJob {
        let process = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let (host_end, our_end) = Channel::pair().unwrap();
        let tag = self.tags.take_next().unwrap();
        self.jobs.add(process.id() as Pid, tag, our_end);
        TestJob { process, host_end }
    }

    fn take_messages(&mut self) -> io::Result<()> {
        let mut watches: Vec<_> = self.jobs.watches().collect();
        fd::poll(&mut watches, Some(Instant::now())).unwrap();
        self.jobs.take_messages(&watches, &mut self.drains)?;
        Ok(())
    }
}

impl TestJob {
    /// Closes its stdin, which ends it unless a signal came first.
    fn fatal_signal(&mut self) -> Option<i32> {
        self.process.wait().unwrap().signal()
    }

    fn is_released(&self) -> bool {
        fd::is_ready(Watch::finished(&self.host_end))
    }
}

#[test]
fn a_job_that_is_let_go_is_killed_and_released_only_once_it_is_reaped() {
    let mut fixture = Fixture::new();
    let mut abandoned = fixture.start_job();
    let mut other = fixture.start_job();

    abandoned.host_end.finish();
    fixture.take_messages().unwrap();
    fixture.jobs.kill_condemned();
    assert!(!abandoned.is_released());
    assert!(!fixture.jobs.watches().any(fd::is_ready));
    assert_eq!(abandoned.fatal_signal(), Some(SIGKILL));

    fixture.jobs.kill_condemned();
    assert!(abandoned.is_released());
    assert!(!other.is_released());
    assert_eq!(other.fatal_signal(), None);
}

#[test]
fn a_kept_job_is_drained_and_outlives_the_killing_of_another() {
    let mut fixture = Fixture::new();
    let mut kept = fixture.start_job();
    let mut abandoned = fixture.start_job();
    let (output, _writer) = fd::pipe().unwrap();

    AboutJob::Keep
        .send(&kept.host_end, &[output.as_fd()])
        .unwrap();
    abandoned.host_end.finish();
    fixture.take_messages().unwrap();
    fixture.jobs.kill_condemned();

    assert_eq!(fixture.drains.watches().count(), 1);
    assert_eq!(abandoned.fatal_signal(), Some(SIGKILL));
    assert_eq!(kept.fatal_signal(), None);
}

#[test]
fn killing_leftovers_spares_followed_jobs_and_stops_when_none_is_left() {
    // Without this file, the children of every other test would count as leftovers.
    if !Path::new("/proc/thread-self/children").exists() {
        assert!(env::var_os("CI").is_none(), "it needs CONFIG_PROC_CHILDREN");
        eprintln!("SKIPPED: it needs CONFIG_PROC_CHILDREN");
        return;
    }

    // A new thread has no children but those that it starts.
    thread::spawn(kill_leftovers_of_this_thread).join().unwrap();
}

fn kill_leftovers_of_this_thread() {
    let mut fixture = Fixture::new();
    let mut kept = fixture.start_job();
    let mut followed = fixture.start_job();
    AboutJob::Keep.send(&kept.host_end, &[]).unwrap();
    fixture.take_messages().unwrap();

    fixture.jobs.condemn_leftovers();
    fixture.jobs.kill_condemned();
    assert!(fixture.jobs.leftovers_condemned);
    assert_eq!(kept.fatal_signal(), Some(SIGKILL));

    fixture.jobs.kill_condemned();
    assert!(!fixture.jobs.leftovers_condemned);
    assert_eq!(followed.fatal_signal(), None);
}

#[test]
fn a_signal_reaches_the_first_process() {
    let mut fixture = Fixture::new();
    let mut job = fixture.start_job();

    AboutJob::Signal(SIGTERM as u8)
        .send(&job.host_end, &[])
        .unwrap();
    fixture.take_messages().unwrap();
    assert_eq!(job.fatal_signal(), Some(SIGTERM));
}

#[test]
fn an_exit_is_reported_to_its_own_job_whose_pid_is_then_never_signalled() {
    let mut fixture = Fixture::new();
    let mut other = fixture.start_job();
    let mut job = fixture.start_job();

    let pid = job.process.id() as Pid;
    fixture.jobs.followed[1].note_end(pid, Exit::Code(3), Consumed::default());
    assert!(!fd::is_ready(Watch::read(&other.host_end)));
    assert!(fd::is_ready(Watch::read(&job.host_end)));
    let packet = job.host_end.receive().unwrap().unwrap();
    assert_eq!(
        JobReport::decode(&packet.bytes).unwrap(),
        JobReport::Exited(Exit::Code(3), Consumed::default())
    );

    AboutJob::Signal(SIGTERM as u8)
        .send(&job.host_end, &[])
        .unwrap();
    fixture.take_messages().unwrap();
    assert_eq!(job.fatal_signal(), None);
    assert_eq!(other.fatal_signal(), None);
}

/// What is done, in order, if every round of reaping ends as `round_end` says.
fn steps_of_reaping(round_end: fn() -> Round) -> Vec<&'static str> {
    let steps = RefCell::new(Vec::new());
    let reap_round = || {
        steps.borrow_mut().push("reap");
        round_end()
    };
    reap_in_rounds(reap_round, || steps.borrow_mut().push("take the signal"));
    steps.into_inner()
}

#[test]
fn the_signal_is_taken_only_after_a_complete_round_and_another_round_follows() {
    let after_complete = steps_of_reaping(|| Round::Complete);
    assert_eq!(after_complete, ["reap", "take the signal", "reap"]);
    assert_eq!(steps_of_reaping(|| Round::CutShort), ["reap"]);
}

#[test]
fn an_unknown_message_is_an_error() {
    let mut fixture = Fixture::new();
    let mut job = fixture.start_job();

    let report = JobReport::TreeDead(Consumed::default());
    report.send(&job.host_end, &[]).unwrap();
    let error = fixture.take_messages().unwrap_err();
    assert_eq!(error.to_string(), "unknown message about a job");
    assert_eq!(job.fatal_signal(), None);
}
