//! The warden's loop: it waits for the host or the supervisor to end, and serves the host until then.

use super::placeholders::Placeholders;
use super::{guard_requests, remount};
use crate::jail::reply;
use crate::plan::message::{Message, ToWarden};
use crate::sys::fd::{self, Watch};
use crate::sys::process::{self, Change, SingleThreaded};
use crate::sys::signal::{SIGCONT, Signals};
use crate::sys::socket::Channel;
use crate::sys::{Pid, rights};
use std::io;
use std::os::fd::OwnedFd;

/// All that can wake the warden.
pub(super) struct Watcher {
    pub(super) host_channel: Channel,
    /// A pidfd. The channel alone would not do, because a fork of the host can keep it open. Nor
    /// would a parent-death signal, which comes when the thread that started us ends.
    pub(super) host_process: OwnedFd,
    pub(super) child_signals: Signals,
}

impl Watcher {
    /// Returns when the sandbox must end.
    pub(super) fn watch(
        &self,
        supervisor: Pid,
        placeholders: &mut Placeholders,
        single_threaded: SingleThreaded,
    ) -> io::Result<()> {
        rights::forbid_tracing()?;

        loop {
            let mut watches = [
                Watch::read(&self.host_process),
                Watch::read(&self.child_signals),
                Watch::read(&self.host_channel),
            ];
            fd::poll(&mut watches, None)?;
            let [host_ended, _, host_spoke] = watches.each_ref().map(Watch::ready);

            // Taken before reaping, so that a death in between wakes us again.
            self.child_signals.take();
            if !reap_and_check_on(supervisor) || host_ended {
                return Ok(());
            }
            if !host_spoke {
                continue;
            }

            let Some(packet) = self.host_channel.receive()? else {
                return Ok(()); // The host has finished.
            };
            let host = &self.host_channel;
            let served = match ToWarden::decode(&packet.bytes)? {
                ToWarden::AddGuards => {
                    guard_requests::serve(packet.fds, placeholders, single_threaded, host)
                }
                ToWarden::RemountStage => remount::serve(packet.fds, single_threaded, host),
                ToWarden::SetUp => return Err(io::Error::other("the sandbox is set up already")),
            };

            // A failure is the host's to hear of, and does not end the sandbox.
            if let Err(error) = served {
                reply::failed(host, &error);
            }
        }
    }
}

/// Reaps the children that have ended, and returns whether the supervisor is still at work.
fn reap_and_check_on(supervisor: Pid) -> bool {
    let mut saw_a_stop = false;
    loop {
        match process::reap_any() {
            Change::Nothing => break,
            Change::Stopped => saw_a_stop = true,
            Change::Ended(pid, ..) if pid != supervisor => {}
            Change::Ended(..) | Change::NoChildren => return false,
        }
    }

    // A stopped supervisor enforces no timeout. If a command keeps stopping it, the host gets no
    // answer in time and ends the sandbox. This comes last, so that such a command cannot keep us
    // in the loop above.
    if saw_a_stop {
        process::kill(supervisor, SIGCONT);
    }
    true
}
