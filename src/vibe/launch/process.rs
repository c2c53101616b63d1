//! Vibe's process: it gets the owner's signals, and is ended after an abort.

use super::output::KeptOutput;
use crate::call::{Call, after};
use crate::error::Result;
use crate::host::{Gate, RunningAgent};
use crate::process::{Child, Program, REPLY_TIMEOUT, Runner};
use crate::sys::fd::{self, Watch};
use crate::sys::signal::{SIGKILL, SIGTERM};
use std::fs::File;
use std::io::{sink, stderr, stdin, stdout};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// After an abort the agent gets this long to learn of it from us, and then to obey SIGTERM.
const GRACE_AFTER_ABORT: Duration = Duration::from_secs(5);
/// The agent gets this long to obey a signal that we have passed on.
const GRACE_AFTER_SIGNAL: Duration = Duration::from_secs(30);

const MAX_ANSWER_BYTES: usize = 16 << 20;
const KEPT_STDERR_BYTES: usize = 4096;

pub(super) struct VibeProcess {
    child: Child,
    /// Under a runner, so that the agent and its children do not outlive us.
    runner: Arc<Runner>,
    stdout: KeptOutput,
    stderr: KeptOutput,
    due: Option<DueSignal>,
    was_interrupted: bool,
}

/// A signal that the agent gets unless it has exited by then.
#[derive(Clone, Copy)]
struct DueSignal {
    signal: i32,
    at: Instant,
}

/// What is known once Vibe and all its children are gone.
pub(super) struct Exited {
    /// Its exit code, or minus the signal that killed it. An error if we lost sight of it.
    pub(super) status: Result<i32>,
    pub(super) was_interrupted: bool,
    pub(super) stdout: String,
    pub(super) stderr: String,
}

impl VibeProcess {
    pub(super) fn start(program: &Program, inherits_stdio: bool) -> Result<Self> {
        let runner = Runner::unconfined()?;
        let (kept_stdout, its_stdout) = KeptOutput::new(MAX_ANSWER_BYTES)?;
        let (kept_stderr, its_stderr) = KeptOutput::new(KEPT_STDERR_BYTES)?;

        let job = program.job()?;
        let child = if inherits_stdio {
            runner.launch(&job, &[stdout().as_fd(), stderr().as_fd(), stdin().as_fd()])?
        } else {
            let empty = File::open("/dev/null")?;
            runner.launch(
                &job,
                &[its_stdout.as_fd(), its_stderr.as_fd(), empty.as_fd()],
            )?
        };

        Ok(Self {
            child,
            runner,
            stdout: kept_stdout,
            stderr: kept_stderr,
            due: None,
            was_interrupted: false,
        })
    }

    /// Waits for its exit, and then ends whatever it has left running.
    pub(super) fn wait(mut self, gate: &Gate, running: &RunningAgent) -> Exited {
        let status = self.watch_until_exit(gate, running).and_then(|()| {
            // The child has no pipes of its own to empty, so this only fetches its status.
            let call = Call::within(REPLY_TIMEOUT);
            self.child.pump(&call, &mut sink(), &mut sink())
        });

        drop(self.child);
        let closed = self.runner.close();

        Exited {
            status: closed.and(status),
            was_interrupted: self.was_interrupted,
            stdout: self.stdout.into_text(),
            stderr: self.stderr.into_text(),
        }
    }

    fn watch_until_exit(&mut self, gate: &Gate, running: &RunningAgent) -> Result<()> {
        // The run's end stays readable, so it is watched only until it has been seen.
        let mut unseen_end = Some(gate.ended());

        loop {
            let mut watches = [
                Watch::read(&self.child),
                Watch::read_if(unseen_end),
                Watch::read(running),
                self.stdout.watch(),
                self.stderr.watch(),
            ];
            fd::poll(&mut watches, self.due.map(|due| due.at))?;
            let [has_exited, run_is_over, has_signal, has_stdout, has_stderr] =
                watches.each_ref().map(Watch::ready);

            if has_exited {
                return Ok(());
            }
            if has_stdout {
                self.stdout.read_some()?;
            }
            if has_stderr {
                self.stderr.read_some()?;
            }

            if run_is_over {
                unseen_end = None;
                self.send_later(SIGTERM, GRACE_AFTER_ABORT);
            }
            if has_signal {
                self.pass_on(running.take_signals());
            }
            self.send_if_due();
        }
    }

    fn pass_on(&mut self, signals: Vec<i32>) {
        for signal in signals {
            self.was_interrupted = true;
            self.child.signal(signal);

            if self.due.is_none() {
                self.send_later(SIGKILL, GRACE_AFTER_SIGNAL);
            }
        }
    }

    fn send_later(&mut self, signal: i32, grace: Duration) {
        self.due = Some(DueSignal {
            signal,
            at: after(grace),
        });
    }

    fn send_if_due(&mut self) {
        if let Some(due) = self.due
            && due.at <= Instant::now()
        {
            self.child.signal(due.signal);
            self.send_later(SIGKILL, GRACE_AFTER_ABORT);
        }
    }
}
