//! The warden's loop: it waits for the host or the supervisor to end, and adds guards until then.

use crate::error::{Context, Error, Result};
use crate::jail::{guard, reply};
use crate::plan::message::{Message, ToWarden};
use crate::plan::{Guard, attachment};
use crate::sys::fd::{self, Watch};
use crate::sys::process::{self, Change, Fork, SingleThreaded};
use crate::sys::signal::{SIGCONT, Signals};
use crate::sys::socket::Channel;
use crate::sys::{Pid, mount, rights};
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
    pub(super) fn watch(&self, supervisor: Pid, single_threaded: SingleThreaded) -> io::Result<()> {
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
            match ToWarden::decode(&packet.bytes)? {
                ToWarden::AddGuards => self.add_guards_in_a_child(packet.fds, single_threaded)?,
                ToWarden::SetUp => return Err(io::Error::other("the sandbox is set up already")),
            }
        }
    }

    /// The supervisor has given up the right to mount, so this falls to us. A child does it, so
    /// that we stay out of the sandbox's mount namespace.
    fn add_guards_in_a_child(
        &self,
        fds: Vec<OwnedFd>,
        single_threaded: SingleThreaded,
    ) -> io::Result<()> {
        if let Fork::Parent { .. } = single_threaded.fork()? {
            return Ok(());
        }

        match add_guards(fds) {
            Ok(()) => reply::done(&self.host_channel, &[]),
            Err(error) => reply::failed(&self.host_channel, &error),
        }
        process::exit(0)
    }
}

/// Reaps the children that have ended, and returns whether the supervisor is still at work.
fn reap_and_check_on(supervisor: Pid) -> bool {
    let mut saw_a_stop = false;
    loop {
        match process::reap_any() {
            Change::Nothing => break,
            Change::Stopped => saw_a_stop = true,
            Change::Ended(pid, _) if pid != supervisor => {}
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

fn add_guards(fds: Vec<OwnedFd>) -> Result<()> {
    let Ok([guards, namespace]) = <[OwnedFd; 2]>::try_from(fds) else {
        return Err(Error::io("out of descriptors"));
    };
    mount::join(&namespace).context("cannot join the sandbox's mounts")?;

    let guards: Vec<Guard> = attachment::read(guards)?;
    guard::apply_all(&guards)
}
