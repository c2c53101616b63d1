//! Overlays, which keep the writes to a cache or a staged workspace from the host's files.

use crate::sys::fd::path_through_proc;
use crate::sys::mount::FileSystem;
use std::fs::File;
use std::io;

/// The two folders that take an overlay's writes.
pub(super) struct Writes {
    pub(super) upper: File,
    pub(super) work: File,
}

impl Writes {
    /// Covers the read-only mount `lower` with one whose writes go here. What `lower` lacks is
    /// looked for in `beneath`.
    pub(super) fn cover(
        &self,
        lower: &File,
        beneath: Option<&File>,
        options: &str,
    ) -> io::Result<()> {
        // By descriptors, so that no comma, colon or backslash of a path ends up among the options.
        let lower = path_through_proc(lower);
        let mut layers = lower.display().to_string();
        if let Some(folder) = beneath {
            layers += &format!(":{}", path_through_proc(folder).display());
        }

        let options = format!(
            "{options},lowerdir={layers},upperdir={},workdir={}",
            path_through_proc(&self.upper).display(),
            path_through_proc(&self.work).display()
        );
        FileSystem::Overlay.mount(&lower, &options)
    }
}
