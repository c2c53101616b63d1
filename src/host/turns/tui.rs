//! The way from the queue to the agent's own TUI, if its front end offers one.

use super::queue::TurnQueue;
use crate::error::{Code, Error, Result};
use crate::process::Program;
use std::time::Duration;

/// It is less than the owner's client waits for an answer.
const OPENING_TIME: Duration = Duration::from_secs(50);

impl TurnQueue {
    #[cfg(feature = "codex")]
    pub(crate) fn has_ended(&self) -> bool {
        self.state().ended.is_some()
    }

    /// Whether a turn runs or waits.
    pub(crate) fn has_open_turn(&self) -> bool {
        let state = self.state();
        state.running.is_some() || !state.waiting.is_empty()
    }

    /// A TUI holds no lease, so it may change nothing while someone else does.
    pub(crate) fn check_unleased(&self) -> Result<()> {
        self.state().leases.admit(None)
    }

    /// Waits until the agent has opened the conversation, and gives the program that shows it.
    pub(crate) fn tui_program(&self) -> Result<Program> {
        // Before the wait, so that the first turn finds someone to ask.
        if let Some(tui) = self.line.offered_tui() {
            tui.listen()?;
        }
        self.wait_until_open(OPENING_TIME)?;

        let unsupported = || Error::refusal(Code::Unsupported, "only Codex has a TUI");
        let program = self.line.offered_tui().ok_or_else(unsupported)?.program()?;

        // Making the job refuses a program whose files have been replaced.
        program.job()?;
        Ok(program)
    }
}
