//! Runs Codex's TUI for the command. It gets a terminal of its own and a warden, so that none of its
//! processes is left, and the owner's terminal has one master.

use super::conversation::Conversation;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::journal::AskedBy;
use crate::process::{Child, Runner};
use crate::sys::{self, pty};
use crossbeam_channel::{bounded, select};
use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;

/// How a TUI has left the screen.
#[derive(PartialEq)]
pub(crate) enum TuiEnd {
    /// The owner has quit it, and it has tidied up.
    Quit,
    /// The conversation has ended under it.
    CutOff,
}

impl Conversation {
    /// Returns when the TUI's processes are gone. `connect` gets the master of its terminal, to
    /// type into, and `screen` gets what it draws.
    pub(crate) fn show_tui(
        &self,
        connect: impl FnOnce(File) -> io::Result<()>,
        screen: impl Write + Send + 'static,
    ) -> Result<TuiEnd> {
        match self.run_tui(connect, screen) {
            // Then the conversation's own end says what went wrong.
            Err(error) if self.queue().has_ended() && !error.is_left_running() => {
                Ok(TuiEnd::CutOff)
            }
            end => end,
        }
    }

    fn run_tui(
        &self,
        connect: impl FnOnce(File) -> io::Result<()>,
        screen: impl Write + Send + 'static,
    ) -> Result<TuiEnd> {
        let job = self.queue().tui_program()?.job()?;
        let master = pty::open_master()?;
        connect(master.try_clone()?)?;

        let runner = Runner::unconfined()?;
        let tui = runner.spawn_on_terminal(job, master.into())?;
        let end = self.wait_for_tui(tui, screen);
        runner.close()?;
        end
    }

    fn wait_for_tui(
        &self,
        mut tui: Child,
        mut screen: impl Write + Send + 'static,
    ) -> Result<TuiEnd> {
        // On a thread, so that a terminal that takes no output does not keep us from ending.
        let (tell, exited) = bounded(1);
        sys::thread("screen", move || {
            tell.send(tui.pump(&Call::within(Duration::MAX), &mut screen, &mut io::sink()))
        })?;

        let status = select! {
            recv(exited) -> status => status.map_err(|_| Error::io("the TUI's thread has failed"))?,
            recv(self.is_alive()) -> _ => return Ok(TuiEnd::CutOff),
        };
        match status? {
            0 => Ok(TuiEnd::Quit),
            status => Err(Error::sandbox(format!(
                "Codex's TUI has failed, with the status {status}"
            ))),
        }
    }

    /// No TUI will come again, so no approval may wait for one. A lease does not prevent this.
    pub(crate) fn close_after_tui(&self) {
        self.queue().close_as(AskedBy::Tui);
        if let Some(tui) = self.queue().line.offered_tui() {
            tui.close();
        }
    }
}
