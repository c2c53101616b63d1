//! Descriptors: waiting on them, and the few kinds that `std` lacks.

use super::{c_string, check, own, retry};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::Path;
use std::time::Instant;

/// One entry of a [`poll`]. An error or a full hang-up always counts as ready.
#[repr(transparent)]
pub(crate) struct Watch(libc::pollfd);

impl Watch {
    fn new(fd: Option<BorrowedFd>, events: i16) -> Self {
        Self(libc::pollfd {
            fd: fd.map_or(-1, |fd| fd.as_raw_fd()),
            events,
            revents: 0,
        })
    }

    pub(crate) fn read(fd: &impl AsFd) -> Self {
        Self::new(Some(fd.as_fd()), libc::POLLIN)
    }

    /// With `None` it is never ready.
    pub(crate) fn read_if(fd: Option<&impl AsFd>) -> Self {
        Self::new(fd.map(AsFd::as_fd), libc::POLLIN)
    }

    pub(crate) fn write(fd: &impl AsFd) -> Self {
        Self::new(Some(fd.as_fd()), libc::POLLOUT)
    }

    /// Ready once the peer has closed fully, and not when it has only stopped writing.
    pub(crate) fn closed(fd: Option<BorrowedFd>) -> Self {
        Self::new(fd, 0)
    }

    /// Ready once the peer has stopped writing, whatever is still unread.
    pub(crate) fn finished(fd: &impl AsFd) -> Self {
        Self::new(Some(fd.as_fd()), libc::POLLRDHUP)
    }

    pub(crate) fn ready(&self) -> bool {
        self.0.revents != 0
    }
}

/// Waits until a watch is ready (true) or the deadline has passed (false).
pub(crate) fn poll(watches: &mut [Watch], deadline: Option<Instant>) -> io::Result<bool> {
    let ready = retry(|| {
        let timeout = deadline.map(|deadline| {
            let left = deadline.saturating_duration_since(Instant::now());
            libc::timespec {
                tv_sec: left.as_secs() as _,
                tv_nsec: left.subsec_nanos().into(),
            }
        });
        let timeout = timeout
            .as_ref()
            .map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: `Watch` is a transparent `pollfd`, the length is the slice's own, and `timeout`
        // is null or points to a live timespec.
        unsafe {
            libc::ppoll(
                watches.as_mut_ptr().cast(),
                watches.len() as _,
                timeout,
                std::ptr::null(),
            )
        }
    })?;
    Ok(ready > 0)
}

/// Whether the watch is ready at this moment.
pub(crate) fn is_ready(watch: Watch) -> bool {
    poll(&mut [watch], Some(Instant::now())).unwrap_or(false)
}

/// A flag that a [`poll`] can wait for.
pub(crate) struct Event(File);

impl Event {
    pub(crate) fn new() -> io::Result<Self> {
        // SAFETY: eventfd takes integers and returns a new descriptor.
        Ok(Self(
            unsafe { own(libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK)) }?.into(),
        ))
    }

    pub(crate) fn set(&self) {
        // Only a full counter fails, and then the flag is set already.
        let _ = (&self.0).write(&1u64.to_ne_bytes());
    }

    pub(crate) fn clear(&self) {
        let _ = (&self.0).read(&mut [0; 8]);
    }
}

impl AsFd for Event {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A nameless file in memory that holds `content`, positioned at its start.
pub(crate) fn memory_file(content: &[u8]) -> io::Result<File> {
    // SAFETY: the name is a C string, and the call returns a new descriptor.
    let file = File::from(unsafe {
        own(libc::memfd_create(
            c"agent-socket".as_ptr(),
            libc::MFD_CLOEXEC,
        ))
    }?);
    std::os::unix::fs::FileExt::write_all_at(&file, content, 0)?;
    Ok(file)
}

/// A pipe whose reading end never blocks. A poll is no promise of input: a command can open its own
/// stdout for reading, and take the bytes back.
pub(crate) fn pipe() -> io::Result<(io::PipeReader, io::PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    // SAFETY: fcntl takes integers.
    check(unsafe { libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) })?;
    Ok((reader, writer))
}

/// How many bytes can be read from a pipe now.
pub(crate) fn unread(fd: &impl AsFd) -> io::Result<usize> {
    let mut count: libc::c_int = 0;
    // SAFETY: FIONREAD writes one int.
    check(unsafe { libc::ioctl(fd.as_fd().as_raw_fd(), libc::FIONREAD, &mut count) })?;
    Ok(count as usize)
}

/// Makes stdin, stdout or stderr (0, 1 or 2) a copy of `with`.
pub(crate) fn replace_stdio(number: u8, with: BorrowedFd) -> io::Result<()> {
    // SAFETY: dup2 takes integers, and no `OwnedFd` of ours holds a number below 3.
    retry(|| unsafe { libc::dup2(with.as_raw_fd(), number.min(2).into()) }).map(drop)
}

/// A handle on whatever is at `path`, without opening it and without following `/proc`'s magic links.
pub(crate) fn locate(path: &Path) -> io::Result<File> {
    let path = c_string(path)?;
    let how = [
        (libc::O_PATH | libc::O_CLOEXEC) as u64,
        0,
        libc::RESOLVE_NO_MAGICLINKS,
    ];
    // SAFETY: `how` has the layout of `open_how`, `path` is a C string, and the descriptor is new.
    let fd = unsafe {
        own(libc::syscall(
            libc::SYS_openat2,
            libc::AT_FDCWD,
            path.as_ptr(),
            &how,
            size_of_val(&how),
        ))
    };
    Ok(fd?.into())
}

pub(crate) fn is_on_procfs(file: &File) -> io::Result<bool> {
    // SAFETY: all zeroes is a valid statfs, and fstatfs writes one.
    unsafe {
        let mut info: libc::statfs = std::mem::zeroed();
        check(libc::fstatfs(file.as_raw_fd(), &mut info))?;
        Ok(info.f_type as u32 == libc::PROC_SUPER_MAGIC as u32)
    }
}

/// Sets disk space aside past the end of a file, where the file system can.
pub(crate) fn reserve(file: &File, offset: u64, length: u64) -> io::Result<()> {
    // SAFETY: fallocate takes integers.
    match retry(|| unsafe {
        libc::fallocate(
            file.as_raw_fd(),
            libc::FALLOC_FL_KEEP_SIZE,
            offset as _,
            length as _,
        )
    }) {
        Err(error) if error.raw_os_error() != Some(libc::EOPNOTSUPP) => Err(error),
        _ => Ok(()),
    }
}

/// Discards what has been typed on a terminal and not read, an unfinished line included.
#[cfg(feature = "cli")]
pub(crate) fn discard_typed(terminal: &File) -> io::Result<()> {
    // SAFETY: tcflush takes integers.
    check(unsafe { libc::tcflush(terminal.as_raw_fd(), libc::TCIFLUSH) }).map(drop)
}
