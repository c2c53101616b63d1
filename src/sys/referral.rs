//! Receiving the system calls that the seccomp filter refers to the supervisor, and answering them.
//!
//! A call is judged by its integer arguments alone. The caller cannot change those while it waits,
//! as it could whatever lies behind a pointer.

use super::ffi::retry;
use super::pid::Pid;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::{io, mem};

// Not every version of `libc` has a name for these.
const SECCOMP_IOCTL_NOTIF_RECV: u32 = 0xC050_2100;
const SECCOMP_IOCTL_NOTIF_SEND: u32 = 0xC018_2101;

/// The filter's listener. It is readable while a call waits.
pub(crate) struct Referrals(pub(super) OwnedFd);

/// A call that waits to change the process that it names.
pub(crate) struct Referral {
    id: u64,
    /// The thread that made it.
    pub(crate) caller: Pid,
    /// A thread, a process, or the leader of a group.
    pub(crate) target: Pid,
    pub(crate) setting: Setting,
}

#[derive(Clone, Copy)]
pub(crate) enum Setting {
    /// A resource limit other than the tag.
    Limit,
    /// Priority, scheduling policy, I/O priority or affinity.
    Scheduling,
}

impl Referrals {
    /// Call it only when this is readable. It fails if the caller has given up since.
    pub(crate) fn receive(&self) -> io::Result<Referral> {
        // SAFETY: all zeroes is a valid seccomp_notif, and the kernel insists on them.
        let mut notice: libc::seccomp_notif = unsafe { mem::zeroed() };
        let listener = self.0.as_raw_fd();
        // SAFETY: this request writes one seccomp_notif.
        retry(|| unsafe { libc::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV as _, &mut notice) })?;

        let [first, second, ..] = notice.data.args;
        let (setting, target) = match i64::from(notice.data.nr) {
            libc::SYS_prlimit64 => (Setting::Limit, first),
            // Their first argument says what kind of id the second is.
            libc::SYS_setpriority | libc::SYS_ioprio_set => (Setting::Scheduling, second),
            _ => (Setting::Scheduling, first),
        };
        Ok(Referral {
            id: notice.id,
            caller: notice.pid as Pid,
            // The kernel, too, takes only the low half.
            target: target as Pid,
            setting,
        })
    }

    /// Lets the call go on to the kernel's own checks.
    pub(crate) fn allow(&self, referral: Referral) {
        self.send(libc::seccomp_notif_resp {
            id: referral.id,
            val: 0,
            error: 0,
            flags: libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        });
    }

    /// Makes the call fail with `EPERM`.
    pub(crate) fn refuse(&self, referral: Referral) {
        self.fail(referral, libc::EPERM);
    }

    /// Makes the call fail with `ESRCH`.
    pub(crate) fn report_no_such_process(&self, referral: Referral) {
        self.fail(referral, libc::ESRCH);
    }

    fn fail(&self, referral: Referral, errno: i32) {
        self.send(libc::seccomp_notif_resp {
            id: referral.id,
            val: 0,
            error: -errno,
            flags: 0,
        });
    }

    fn send(&self, answer: libc::seccomp_notif_resp) {
        let listener = self.0.as_raw_fd();
        // SAFETY: this request reads one seccomp_notif_resp. It fails only if nobody waits.
        let _ = retry(|| unsafe { libc::ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND as _, &answer) });
    }
}

impl AsFd for Referrals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
