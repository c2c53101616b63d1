//! Receiving the system calls that the seccomp filter refers to the supervisor, and answering them.
//!
//! A change is judged by its integer arguments alone. The caller cannot change those while it waits,
//! as it could whatever lies behind a pointer.

use super::ffi::retry;
use super::pid::Pid;
use super::rename::Rename;
use std::io::{self, ErrorKind};
use std::mem;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

// Not every version of `libc` has a name for these.
const SECCOMP_IOCTL_NOTIF_RECV: u32 = 0xC050_2100;
const SECCOMP_IOCTL_NOTIF_SEND: u32 = 0xC018_2101;
/// Its first number, which every kernel takes.
const SECCOMP_IOCTL_NOTIF_ID_VALID: u32 = 0x8008_2102;

/// The filter's listener. It is readable while a call waits.
pub(crate) struct Referrals(pub(super) OwnedFd);

/// A call that waits for its answer. Only the first answer counts.
#[derive(Clone, Copy)]
pub(crate) struct Referral {
    id: u64,
    /// The thread that made it.
    pub(crate) caller: Pid,
}

/// What a call asks for.
pub(crate) enum Request {
    Change(Change),
    Rename(Rename),
    /// The caller takes on Landlock rules of its own.
    Restriction,
}

/// A change to the process that a call names.
#[derive(Clone, Copy)]
pub(crate) struct Change {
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
    pub(crate) fn receive(&self) -> io::Result<(Referral, Request)> {
        // SAFETY: all zeroes is a valid seccomp_notif, and the kernel insists on them.
        let mut notice: libc::seccomp_notif = unsafe { mem::zeroed() };
        let listener = self.0.as_raw_fd();
        // SAFETY: this request writes one seccomp_notif.
        retry(|| unsafe { libc::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV as _, &mut notice) })?;

        let referral = Referral {
            id: notice.id,
            caller: notice.pid as Pid,
        };
        Ok((referral, decode(notice.data.nr.into(), notice.data.args)))
    }

    /// Whether the caller has neither died nor been interrupted.
    pub(crate) fn is_waiting(&self, referral: Referral) -> bool {
        let listener = self.0.as_raw_fd();
        let request = SECCOMP_IOCTL_NOTIF_ID_VALID;
        // SAFETY: this request reads one id.
        retry(|| unsafe { libc::ioctl(listener, request as _, &referral.id) }).is_ok()
    }

    /// Ends a call that was made on the caller's behalf. An error that has no number is `EIO`.
    pub(crate) fn report(&self, referral: Referral, result: io::Result<()>) {
        let errno = |error: io::Error| match error.kind() {
            ErrorKind::CrossesDevices => libc::EXDEV,
            ErrorKind::DirectoryNotEmpty => libc::ENOTEMPTY,
            _ => error.raw_os_error().unwrap_or(libc::EIO),
        };
        self.end(referral, result.err().map_or(0, errno));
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
        self.end(referral, libc::EPERM);
    }

    /// Makes the call fail with `ESRCH`.
    pub(crate) fn report_no_such_process(&self, referral: Referral) {
        self.end(referral, libc::ESRCH);
    }

    fn end(&self, referral: Referral, errno: i32) {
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

fn decode(call: i64, arguments: [u64; 6]) -> Request {
    if let Some(rename) = Rename::decode(call, arguments) {
        return Request::Rename(rename);
    }

    let [first, second, ..] = arguments;
    let (setting, target) = match call {
        libc::SYS_landlock_restrict_self => return Request::Restriction,
        libc::SYS_prlimit64 => (Setting::Limit, first),
        // Their first argument says what kind of id the second is.
        libc::SYS_setpriority | libc::SYS_ioprio_set => (Setting::Scheduling, second),
        _ => (Setting::Scheduling, first),
    };
    Request::Change(Change {
        // The kernel, too, takes only the low half.
        target: target as Pid,
        setting,
    })
}

impl AsFd for Referrals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
