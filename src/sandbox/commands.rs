//! Runs shell lines in a local sandbox.

use super::fork_server::{Fork, ForkServer, NoFork};
use super::live_guards::LiveGuards;
use super::server_slot::ServerSlot;
use crate::call::{Call, Forkable};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::Job;
use crate::process::{Child, Runner, exit_code};
use crate::shell::{fits_one_argument, shell_argv};
use crate::stream::{Input, InputKind};
use crate::view::Variables;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

pub(super) struct Commands {
    pub(super) runner: Arc<Runner>,
    pub(super) env: Variables,
    /// Whether the owner allows a fork server.
    pub(super) warm_helper: bool,
    pub(super) server: ServerSlot,
}

impl Commands {
    /// Renews the guards right before anything runs, as commands can stretch the wait for a fork.
    pub(super) fn run(
        &self,
        command: &str,
        cwd: &Path,
        call: &Call,
        guards: &LiveGuards,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        // A back end that wraps us may have changed the command since the front end saw it.
        let forkable = call
            .forkable()
            .filter(|forkable| forkable.stands_for(command, cwd));

        if let Some(forkable) = forkable
            && let Some(server) = self.server_for(forkable, guards)
        {
            if let Some(mut fork) = self.fork(&server, forkable, call) {
                fork.job.count_in(call.meter());
                guards.renew()?;
                refuse_if_cancelled(call)?;
                self.begin(&mut fork, &server, call)?;

                let status = fork.job.pump(call, stdout, stderr)?;
                if fork.has_taken_its_call() {
                    call.hold(Box::new(fork.job));
                    return Ok(exit_code(status));
                }
            }
            refuse_if_cancelled(call)?;
        }

        let started = match call.take_input() {
            Some(input) => self.spawn_with_input(command, cwd, input, call, guards),
            None => {
                guards.renew()?;
                let job = match forkable {
                    Some(_) => self.program_job(command, cwd),
                    None => self.shell_job(command, cwd),
                };
                self.spawn(&job, None, call)
            }
        };
        let mut child = started.map_err(deny_if_no_room)?;
        child.count_in(call.meter());

        let status = child.pump(call, stdout, stderr)?;
        match forkable {
            // Only its output tells whether Vibe's helper met a timeout of its own.
            Some(_) => call.hold(Box::new(child)),
            None => child.keep(),
        }
        Ok(exit_code(status))
    }

    /// `None` means that nothing has run, and that the call must start cold.
    fn fork(&self, server: &Arc<ForkServer>, forkable: &Forkable, call: &Call) -> Option<Fork> {
        match server.fork(&forkable.input, call) {
            Ok(fork) => Some(fork),
            Err(NoFork::ServerIsBroken) => {
                self.server.retire(server);
                None
            }
            Err(NoFork::OurOwnLack) => None,
        }
    }

    /// Gives a fork its call. One that does not take it is being killed when this returns.
    fn begin(&self, fork: &mut Fork, server: &Arc<ForkServer>, call: &Call) -> Result<()> {
        fork.send_call();
        let has_answered = fork.wait_for_answer(call)?;
        // A cancelled call is ended like any other, by the wait for its output.
        if fork.has_taken_its_call() || call.is_cancelled() {
            return Ok(());
        }

        // It may yet take the call before it dies, so only its exit settles that.
        fork.job.condemn();
        if !has_answered {
            self.server.retire(server);
        }
        Ok(())
    }

    fn server_for(&self, forkable: &Forkable, guards: &LiveGuards) -> Option<Arc<ForkServer>> {
        // With a NUL in a word, or one too long, `exec` fails, and the call must fail as it does.
        if !self.warm_helper || !fits_one_argument(&forkable.instead_of) {
            return None;
        }
        let Some(start) = &forkable.server else {
            return self.server.running();
        };

        self.server.running_or_new(|| {
            guards.renew()?;
            let job = self.program_job(&start.command, &forkable.cwd);
            ForkServer::start(&self.runner, &job, start)
        })
    }

    fn spawn_with_input(
        &self,
        command: &str,
        cwd: &Path,
        input: Input,
        call: &Call,
        guards: &LiveGuards,
    ) -> Result<Child> {
        match input.kind {
            InputKind::Pipe => {
                let (jobs_end, owners_end) = io::pipe()?;
                guards.renew()?;
                (input.connect)(OwnedFd::from(owners_end).into())?;
                self.spawn(&self.shell_job(command, cwd), Some(jobs_end.as_fd()), call)
            }
            InputKind::Terminal { variables } => {
                let master = self.open_terminal(call)?;
                guards.renew()?;
                (input.connect)(master.try_clone()?.into())?;

                let mut env = self.env.clone();
                env.extend(variables);
                // With `exec`, the program itself leads the session, and so hears a hang-up.
                let job = Job::exec(cwd, shell_argv(&format!("exec {command}")), &env);
                self.runner.spawn_on_terminal(job, master)
            }
        }
    }

    /// A job opens it, so that it has a name in the `/dev/pts` that commands see.
    fn open_terminal(&self, call: &Call) -> Result<OwnedFd> {
        self.runner
            .fetch(&Job::OpenTerminal, call)
            .map_err(|error| {
                if error.kind() != ErrorKind::Io {
                    return error;
                }
                let cause = format!("cannot open a terminal through /dev/ptmx: {error}");
                Error::new(ErrorKind::Denied, cause)
            })
    }

    fn spawn(&self, job: &Job, stdin: Option<BorrowedFd>, call: &Call) -> Result<Child> {
        // Waiting needs this descriptor, so it is made while nothing has run yet.
        call.cancel_event()?;
        self.runner.spawn(job, stdin)
    }

    fn shell_job(&self, command: &str, cwd: &Path) -> Job {
        Job::exec(cwd, shell_argv(command), &self.env)
    }

    /// For a line that is one program. No shell stays above it, as none is above a fork. Such a
    /// shell would add a report of a signal to stderr, and would hold a server's channel.
    fn program_job(&self, command: &str, cwd: &Path) -> Job {
        self.shell_job(&format!("exec {command}"), cwd)
    }
}

fn refuse_if_cancelled(call: &Call) -> Result<()> {
    if call.is_cancelled() {
        let cause = "the program was stopped before it began";
        return Err(Error::new(ErrorKind::TimedOut, cause));
    }
    Ok(())
}

/// Our own want of descriptors passes, so it is a refusal and not the end of the run.
fn deny_if_no_room(error: Error) -> Error {
    if error.kind() != ErrorKind::Io {
        return error;
    }
    Error::new(ErrorKind::Denied, format!("no room to start it: {error}"))
}
