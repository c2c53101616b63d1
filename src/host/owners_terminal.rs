//! An inspection on a terminal, for an owner who sits at another process.

use super::calls::{Execution, LiveOutput};
use super::gate::Gate;
use super::lane::Lane;
use super::live::Writer;
use super::request::CallRequest;
use super::shell::needs_local_sandbox;
use crate::action::Via;
use crate::call::Call;
use crate::command_words;
use crate::error::Result;
use crate::process::REPLY_TIMEOUT;
use crate::sandbox::LocalHandle;
use crate::stream::Input;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::Duration;

impl Gate {
    /// Runs a program as [`Host::inspect`](crate::Host::inspect) runs a line, until it exits or
    /// `hangup` closes. Returns its exit code.
    pub(crate) fn inspect_on_terminal(
        &self,
        program: &str,
        terminal: Input,
        screen: Writer,
        hangup: BorrowedFd,
    ) -> Result<i32> {
        let workspace = self.local_for_terminal()?.workspace();
        let action = command_words::as_given(Via::Inspect, &[program]);
        let live = LiveOutput {
            stdout: Some(screen),
            stderr: None,
        };
        let execution = Execution::new(action.target(), workspace)
            .shown_on(live)
            .reading(Some(terminal));

        // A person sits at it, and ends it.
        let mut request = CallRequest::new(action, Lane::Long, Duration::MAX).into_inspection();
        request.hangup = Some(hangup);
        match self.execute(request, execution) {
            Ok(output) => Ok(output.exit_code),
            Err(stopped) => Err(stopped.error.into()),
        }
    }

    /// Fails, with the cause, unless commands can read this file. It is not a call.
    pub(crate) fn check_readable(&self, file: &Path) -> Result<()> {
        let call = Call::within(REPLY_TIMEOUT);
        self.local_for_terminal()?.open(file, &call).map(drop)
    }

    fn local_for_terminal(&self) -> Result<&LocalHandle> {
        self.local().ok_or_else(needs_local_sandbox)
    }
}
