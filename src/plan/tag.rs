//! Tags, by which a process tree is known.

use crate::sys::process::Pid;
use crate::sys::rights::{self, Resource};
use std::io;
use std::ops::Range;

/// Tags count down. Those of confined jobs have a range of their own, which our sockets turn away.
const CONFINED_TAGS: Range<u64> = 1 << 40..1 << 48;
const FIRST_FREE_TAG: u64 = 1 << 56;

pub(crate) fn tag_of(pid: Pid) -> io::Result<u64> {
    rights::limit(pid, Resource::Locks).map(|[_, hard]| hard)
}

/// Whether the process runs in one of our sandboxes, or is gone so that we cannot tell.
pub(crate) fn is_confined(pid: Pid) -> bool {
    match tag_of(pid) {
        Ok(tag) => CONFINED_TAGS.contains(&tag),
        // Confined processes cannot change their user or group, so one that we may not ask is free.
        Err(error) => error.kind() != io::ErrorKind::PermissionDenied,
    }
}

/// The number above the first tag.
pub(crate) fn top_tag(confined: bool) -> io::Result<u64> {
    match tag_of(0)? {
        inherited if !confined => Ok(inherited.min(FIRST_FREE_TAG)),
        inherited if inherited >= CONFINED_TAGS.end => Ok(CONFINED_TAGS.end),
        _ => Err(io::Error::other(
            "the hard limit on file locks (ulimit -x) must be unlimited, and sandboxes do not nest",
        )),
    }
}
