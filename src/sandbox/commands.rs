//! Runs shell lines in a local sandbox.

use super::standby::StandbySlot;
use crate::call::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::Job;
use crate::process::{Child, Runner, exit_code};
use crate::shell::shell_argv;
use crate::view::Variables;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

pub(super) struct Commands {
    pub(super) runner: Arc<Runner>,
    pub(super) env: Variables,
    /// Whether the owner allows a process to be started ahead of its call.
    pub(super) warm_helper: bool,
    pub(super) standby: StandbySlot,
}

impl Commands {
    pub(super) fn run(
        &self,
        command: &str,
        cwd: &Path,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        // A back end that wraps us may have changed the command since the standby was named.
        let standby = call
            .standby()
            .filter(|standby| self.warm_helper && standby.stands_for(command, cwd));
        let warm = match standby {
            Some(standby) => self.standby.hand_over(standby, call)?,
            None => None,
        };
        let mut child = match warm {
            Some(child) => child,
            None => self.spawn(command, cwd, call).map_err(deny_if_no_room)?,
        };

        let code = exit_code(child.pump(call, stdout, stderr)?);
        child.keep();

        // After a failure the standby would most likely fail to load too.
        if let Some(standby) = standby
            && code == 0
        {
            let job = self.shell_job(&standby.command, &standby.cwd);
            self.standby.prepare(&self.runner, &standby.key, &job);
        }
        Ok(code)
    }

    fn spawn(&self, command: &str, cwd: &Path, call: &Call) -> Result<Child> {
        // Waiting needs this descriptor, so it is made while nothing has run yet.
        call.cancel_event()?;
        self.runner.spawn(&self.shell_job(command, cwd), None)
    }

    fn shell_job(&self, command: &str, cwd: &Path) -> Job {
        Job::exec(cwd, shell_argv(command), &self.env)
    }
}

/// Our own want of descriptors passes, so it is a refusal and not the end of the run.
fn deny_if_no_room(error: Error) -> Error {
    if error.kind() != ErrorKind::Io {
        return error;
    }
    Error::new(ErrorKind::Denied, format!("no room to start it: {error}"))
}
