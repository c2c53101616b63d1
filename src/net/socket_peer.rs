//! Who may connect to our Unix sockets.

use crate::plan::tag::is_confined;
use crate::sys::{rights, socket};
use std::os::unix::net::UnixStream;

/// What the kernel reports for a process that our pid namespace does not contain.
const PID_OUTSIDE_NAMESPACE: i32 = 0;

/// Whether the peer is this user, and not a command in one of our sandboxes.
pub(crate) fn admits(stream: &UnixStream) -> bool {
    is_unconfined_process_of(rights::uid(), stream)
}

/// Whether a peer that is admitted may be the agent's own program, a tool, or a command that runs
/// without isolation.
#[cfg(feature = "cli")]
pub(crate) fn may_be_the_agent(stream: &UnixStream) -> bool {
    match socket::peer(stream) {
        Ok((_, PID_OUTSIDE_NAMESPACE)) => false,
        Ok((_, pid)) => crate::plan::tag::may_be_a_job(pid),
        Err(_) => true,
    }
}

fn is_unconfined_process_of(owner: u32, stream: &UnixStream) -> bool {
    let Ok((uid, pid)) = socket::peer(stream) else {
        return false;
    };
    if uid != owner {
        return false;
    }

    // Our sandboxes all lie within our pid namespace.
    if pid == PID_OUTSIDE_NAMESPACE {
        return true;
    }
    if is_confined(pid) {
        return false;
    }

    // If the peer has ended, its id may have gone to another process, whose tag we have just read.
    !socket::peer_has_ended(stream)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_free_process_is_admitted_only_if_it_is_the_owners() {
        let (ours, _theirs) = UnixStream::pair().unwrap();
        assert!(admits(&ours));
        assert!(!is_unconfined_process_of(rights::uid() + 1, &ours));
    }
}
