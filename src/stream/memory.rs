//! Keeps large buffers from leaving the process large.

const LARGE_BYTES: usize = 32 << 10;
/// glibc keeps freed blocks of up to 32 MiB. A larger one is mapped, and costs only the pages that
/// are touched.
const MAPPED_BYTES: usize = 33 << 20;

/// Gives a buffer that has grown large memory that goes back to the system when it is freed.
pub(crate) fn reserve_mapped(buffer: &mut Vec<u8>) {
    if buffer.len() >= LARGE_BYTES {
        // If this fails, the buffer grows in the usual way.
        let _ = buffer.try_reserve_exact(MAPPED_BYTES.saturating_sub(buffer.len()));
    }
}
