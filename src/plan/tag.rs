//! Tags, by which a process tree is known.
//!
//! A process can leave its group, its session and its parent, so none of those says which job it
//! came from. Each job therefore gets a hard `RLIMIT_LOCKS` of its own. Linux has not enforced that
//! limit since 2.4. It survives fork, exec, `setsid` and `env -i`, it can be read from a zombie,
//! and the seccomp filter refuses to change it.

use crate::sys::Pid;
use crate::sys::rights::{self, Limit, Resource, THIS_PROCESS};
use std::io;
use std::ops::Range;

/// Confined jobs have a range of their own, so that our sockets can turn them away.
const CONFINED_TAGS: Range<u64> = 1 << 40..1 << 48;
/// The tags of other jobs count down from here, far above that range.
const TOP_OF_FREE_TAGS: u64 = 1 << 56;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tag(u64);

impl Tag {
    pub(crate) fn of(pid: Pid) -> io::Result<Self> {
        let limit = rights::limit(pid, Resource::Locks)?;
        Ok(Self(limit.hard))
    }

    /// Tags a process and its future descendants. `cookie` is the seccomp filter's.
    pub(crate) fn put_on(self, pid: Pid, cookie: u64) -> io::Result<()> {
        rights::set_limit_with_cookie(pid, Resource::Locks, Limit::fixed(self.0), cookie)
    }
}

/// Whether the process runs in one of our sandboxes, or is gone so that we cannot tell.
pub(crate) fn is_confined(pid: Pid) -> bool {
    counts_as_confined(Tag::of(pid))
}

/// Whether the process may come from any job of ours, confined or not. Those all have a lower tag
/// than this process, and cannot raise it without privilege.
#[cfg(feature = "cli")]
pub(crate) fn may_be_a_job(pid: Pid) -> bool {
    match (Tag::of(pid), Tag::of(THIS_PROCESS)) {
        (Ok(Tag(theirs)), Ok(Tag(ours))) => theirs < ours,
        _ => true,
    }
}

fn counts_as_confined(lookup: io::Result<Tag>) -> bool {
    match lookup {
        Ok(Tag(number)) => CONFINED_TAGS.contains(&number),
        // Confined processes cannot change their user or group, so one that we may not ask is free.
        Err(error) => error.kind() != io::ErrorKind::PermissionDenied,
    }
}

/// Gives out each tag once. It counts down, because a hard limit can be lowered but not raised.
#[derive(Debug)]
pub(crate) struct TagCounter {
    latest: Tag,
}

impl TagCounter {
    pub(crate) fn for_confined_jobs() -> io::Result<Self> {
        Self::confined_below(Tag::of(THIS_PROCESS)?)
    }

    pub(crate) fn for_free_jobs() -> io::Result<Self> {
        Ok(Self::free_below(Tag::of(THIS_PROCESS)?))
    }

    fn confined_below(Tag(inherited): Tag) -> io::Result<Self> {
        if inherited < CONFINED_TAGS.end {
            return Err(io::Error::other(
                "the hard limit on file locks (ulimit -x) must be unlimited, \
                 and sandboxes do not nest",
            ));
        }
        Ok(Self {
            latest: Tag(CONFINED_TAGS.end),
        })
    }

    fn free_below(Tag(inherited): Tag) -> Self {
        Self {
            latest: Tag(inherited.min(TOP_OF_FREE_TAGS)),
        }
    }

    pub(crate) fn take_next(&mut self) -> io::Result<Tag> {
        let Some(number) = self.latest.0.checked_sub(1) else {
            return Err(io::Error::other("ulimit -x is too low"));
        };
        self.latest = Tag(number);
        Ok(self.latest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNLIMITED: Tag = Tag(u64::MAX);

    #[test]
    fn confined_jobs_get_tags_that_differ_and_count_as_confined() {
        let mut counter = TagCounter::confined_below(UNLIMITED).unwrap();
        for expected in [Tag(0xffff_ffff_ffff), Tag(0xffff_ffff_fffe)] {
            assert_eq!(counter.take_next().unwrap(), expected);
            assert!(counts_as_confined(Ok(expected)));
        }
    }

    #[test]
    fn free_jobs_get_tags_that_do_not_count_as_confined() {
        let tag = TagCounter::free_below(UNLIMITED).take_next().unwrap();
        assert_eq!(tag, Tag(0xff_ffff_ffff_ffff));
        assert!(!counts_as_confined(Ok(tag)));
    }

    #[test]
    fn free_tags_stay_below_an_inherited_limit_until_they_run_out() {
        let mut counter = TagCounter::free_below(Tag(1));
        assert_eq!(counter.take_next().unwrap(), Tag(0));

        let error = counter.take_next().unwrap_err();
        assert_eq!(error.to_string(), "ulimit -x is too low");
    }

    #[test]
    fn a_sandbox_cannot_start_inside_another() {
        let error = TagCounter::confined_below(Tag((1 << 48) - 1)).unwrap_err();
        assert!(
            error
                .to_string()
                .ends_with("unlimited, and sandboxes do not nest")
        );
        assert!(TagCounter::confined_below(Tag(1 << 48)).is_ok());
    }

    #[test]
    fn only_tags_in_the_range_count_as_confined() {
        assert!(counts_as_confined(Ok(Tag(1 << 40))));
        for number in [0, (1 << 40) - 1, 1 << 48, u64::MAX] {
            assert!(!counts_as_confined(Ok(Tag(number))), "{number}");
        }
    }

    #[test]
    fn a_process_that_is_gone_counts_as_confined_and_another_users_does_not() {
        let no_such_process = Pid::MAX;
        assert!(is_confined(no_such_process));
        assert!(!is_confined(THIS_PROCESS));
        assert!(!counts_as_confined(Err(
            io::ErrorKind::PermissionDenied.into()
        )));
    }
}
