//! Finding out at the start whether jobs will get into their cgroup.

use crate::error::{Error, Result};
use crate::sys::cgroup::Entrance;
use crate::sys::fd::{self, Watch};
use crate::sys::process::{self, Change, Exit, Fork, SingleThreaded};
use std::io;

const ENTERED: u8 = 0;
/// For an error that has no number. It is above every number that Linux uses.
const UNKNOWN_ERROR: i32 = 255;

/// Has a fork enter, as each job will. Whether the kernel allows that depends on the cgroup that
/// we are in ourselves, so only a trial can tell.
pub(super) fn try_entering(single_threaded: SingleThreaded, entrance: &Entrance) -> Result<()> {
    let Fork::Parent { child } = single_threaded.fork()? else {
        process::exit(match entrance.enter() {
            Ok(()) => ENTERED.into(),
            Err(error) => error.raw_os_error().unwrap_or(UNKNOWN_ERROR),
        });
    };

    // No command runs yet that could hold it up, and the host's wait for the start has a bound.
    let trial = process::pidfd(child)?;
    fd::poll(&mut [Watch::read(&trial)], None)?;

    match process::reap(child) {
        Change::Ended(_, Exit::Code(ENTERED), _) => Ok(()),
        Change::Ended(_, Exit::Code(number), _) => {
            let error = io::Error::from_raw_os_error(number.into());
            Err(Error::sandbox(format!(
                "cannot move a process into it: {error}; \
                 agent-socket must itself run in a cgroup that is delegated together with it"
            )))
        }
        _ => Err(Error::sandbox("a process that entered it was killed")),
    }
}
