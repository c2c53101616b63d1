//! Reads folders and files that others may have written: within bounds, and never waiting.

use super::path::ResolvedPath;
use crate::sys::fd;
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const MAX_TEXT_BYTES: usize = 1 << 20;
/// Forty links can make a way of 80,000 steps, which would take seconds to follow.
const MAX_STEPS: usize = 256;

/// What cannot be read counts as empty.
pub(super) fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let listing = fs::read_dir(folder).into_iter().flatten();
    listing.filter_map(Result::ok)
}

pub(super) fn is_link(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_symlink())
}

/// Follows a path whose links a command may have made.
pub(super) fn resolve(path: &Path) -> io::Result<ResolvedPath> {
    ResolvedPath::within(path, MAX_STEPS)
}

/// Where a path leads, if something is there.
pub(super) fn real_path(path: &Path) -> Option<PathBuf> {
    let resolved = resolve(path).ok()?;
    Some(resolved.end).filter(|end| end.exists())
}

/// Whether the error says that nothing is there, and not that we could not look.
pub(super) fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Whether the path, free of links, lies in a folder that the user `uid` can neither enter nor
/// `chmod`, such as a database's. One that can be entered but not listed is not closed.
pub(super) fn is_closed_for_good(path: &Path, uid: u32) -> bool {
    for above in path.ancestors() {
        if let Ok(nearest) = above.symlink_metadata() {
            let is_closed = nearest.is_dir() && above.join(".").metadata().is_err();
            return is_closed && nearest.uid() != uid;
        }
    }
    false
}

/// The start of a regular file.
pub(super) fn read_start(path: &Path, most_bytes: usize) -> io::Result<Vec<u8>> {
    let irregular = || io::Error::other("it is not a regular file");

    // Merely opening a device can have effects.
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(irregular());
    }
    // So can reading a file of the kernel's, such as `/proc/kmsg`. Those claim to be empty.
    if metadata.len() == 0 {
        return Ok(Vec::new());
    }

    // A command of another run may have put a FIFO there since.
    let file = fd::open_without_waiting(path)?;
    if !file.metadata()?.is_file() {
        return Err(irregular());
    }

    let mut start = Vec::new();
    file.take(most_bytes as u64).read_to_end(&mut start)?;
    Ok(start)
}

/// All of a regular file. It fails for one that has more than `most_bytes`.
pub(super) fn read_whole(path: &Path, most_bytes: usize) -> io::Result<Vec<u8>> {
    let bytes = read_start(path, most_bytes + 1)?;
    if bytes.len() > most_bytes {
        return Err(io::Error::other(format!(
            "it has more than {most_bytes} bytes"
        )));
    }
    Ok(bytes)
}

/// The lines at the start of a regular file, trimmed. What cannot be read counts as empty.
pub(super) fn first_lines(path: &Path) -> Vec<Vec<u8>> {
    let text = read_start(path, MAX_TEXT_BYTES).unwrap_or_default();
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines.map(|line| line.trim_ascii().to_vec()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::sample::Sample;
    use std::process::Command;

    #[test]
    fn lines_are_trimmed_and_need_not_be_utf8() {
        let sample = Sample::new();
        fs::write(sample.path("text"), b" a \r\n\n\xff").unwrap();

        let expected: [&[u8]; 3] = [b"a", b"", b"\xff"];
        assert_eq!(first_lines(&sample.path("text")), expected);
    }

    #[test]
    fn only_the_first_mebibyte_is_read() {
        let sample = Sample::new();
        let long_line = "a".repeat(1024 * 1024 - 2);
        let file = sample.file("long", &format!("{long_line}\nbc\nd\n"));

        assert_eq!(first_lines(&file)[1..], [b"b"]);
    }

    #[test]
    fn only_a_regular_file_is_read() {
        let sample = Sample::new();
        let made = Command::new("mkfifo").arg(sample.path("fifo")).status();
        assert!(made.unwrap().success());

        for name in ["ws", "fifo"] {
            let error = read_start(&sample.path(name), 1).unwrap_err();
            assert_eq!(error.to_string(), "it is not a regular file");
        }
        assert_eq!(read_start(Path::new("/proc/self/status"), 1).unwrap(), b"");
        assert!(fd::open_without_waiting(&sample.path("fifo")).is_ok());
        assert_eq!(read_start(&sample.file("file", "ab"), 1).unwrap(), b"a");
    }

    #[test]
    fn a_way_of_too_many_steps_is_not_followed() {
        let sample = Sample::new();
        assert!(resolve(&sample.link("short", "a/../".repeat(200))).is_ok());

        let error = resolve(&sample.link("long", "a/../".repeat(300))).err();
        assert_eq!(error.unwrap().to_string(), "the way to it is too long");
    }
}
