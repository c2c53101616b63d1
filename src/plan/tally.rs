//! What processes have used, on its way from the supervisor to the host.
//!
//! The supervisor lives among commands, so the host takes these figures as claims. They have a fixed
//! size, any value is allowed, no sum of them overflows, and nothing is decided by them.

use crate::sys::fd;
use crate::sys::process::Consumed;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;

const FIGURE_BYTES: usize = size_of::<u64>();
const ENCODED_BYTES: usize = 4 * FIGURE_BYTES;

pub(super) fn encode(consumed: Consumed) -> Vec<u8> {
    let figures = [
        consumed.cpu_micros,
        consumed.peak_bytes,
        consumed.read_bytes,
        consumed.written_bytes,
    ];
    figures.map(u64::to_ne_bytes).concat()
}

/// Returns `None` unless the bytes are the four figures and nothing more.
pub(super) fn decode(bytes: &[u8]) -> Option<Consumed> {
    let (&[cpu, peak, read, written], []) = bytes.as_chunks::<FIGURE_BYTES>() else {
        return None;
    };
    Some(Consumed {
        cpu_micros: u64::from_ne_bytes(cpu),
        peak_bytes: u64::from_ne_bytes(peak),
        read_bytes: u64::from_ne_bytes(read),
        written_bytes: u64::from_ne_bytes(written),
    })
}

/// The total of a whole sandbox, in a file in memory that the host makes and the supervisor writes.
///
/// So the host can read it at any time without a wait, and still has it if the supervisor is killed.
pub(crate) struct Tally(File);

impl Tally {
    pub(crate) fn new() -> io::Result<Self> {
        fd::memory_file(&encode(Consumed::default())).map(Self)
    }

    pub(crate) fn write(&self, total: Consumed) -> io::Result<()> {
        self.0.write_all_at(&encode(total), 0)
    }

    pub(crate) fn read(&self) -> Option<Consumed> {
        let mut bytes = [0; ENCODED_BYTES];
        self.0.read_exact_at(&mut bytes, 0).ok()?;
        decode(&bytes)
    }
}

impl From<OwnedFd> for Tally {
    fn from(fd: OwnedFd) -> Self {
        Self(fd.into())
    }
}

impl AsFd for Tally {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_total_is_read_whatever_follows_it_and_a_short_one_is_unknown() {
        let tally = Tally::new().unwrap();
        assert_eq!(tally.read(), Some(Consumed::default()));

        let total = Consumed {
            cpu_micros: 1,
            peak_bytes: 2,
            read_bytes: 3,
            written_bytes: u64::MAX,
        };
        tally.write(total).unwrap();
        tally.0.set_len(1 << 40).unwrap();
        assert_eq!(tally.read(), Some(total));

        tally.0.set_len(ENCODED_BYTES as u64 - 1).unwrap();
        assert_eq!(tally.read(), None);
    }
}
