//! Reads folders and files that others may have written. What cannot be read counts as empty.

use std::fs::{self, DirEntry, File};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

const MAX_TEXT_BYTES: u64 = 1 << 20;

pub(super) fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let listing = fs::read_dir(folder).into_iter().flatten();
    listing.filter_map(Result::ok)
}

pub(super) fn is_link(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_symlink())
}

/// Opens only a regular file, since opening a FIFO would wait for ever.
pub(super) fn open_regular(path: &Path) -> Option<File> {
    if !path.is_file() {
        return None;
    }
    File::open(path).ok()
}

/// The lines at the start of a regular file, trimmed.
pub(super) fn first_lines(path: &Path) -> Vec<String> {
    let Some(file) = open_regular(path) else {
        return Vec::new();
    };

    BufReader::new(file.take(MAX_TEXT_BYTES))
        .split(b'\n')
        .map_while(Result::ok)
        .map(|line| String::from_utf8_lossy(&line).trim().to_owned())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::sample::Sample;

    #[test]
    fn lines_are_trimmed_and_need_not_be_utf8() {
        let sample = Sample::new();
        fs::write(sample.path("text"), b" a \r\n\n\xff").unwrap();

        assert_eq!(first_lines(&sample.path("text")), ["a", "", "\u{fffd}"]);
    }

    #[test]
    fn only_the_first_mebibyte_is_read() {
        let sample = Sample::new();
        let long_line = "a".repeat(1024 * 1024 - 2);
        let file = sample.file("long", &format!("{long_line}\nbc\nd\n"));

        assert_eq!(first_lines(&file)[1..], ["b"]);
    }

    #[test]
    fn only_a_regular_file_is_opened() {
        let sample = Sample::new();

        assert!(open_regular(&sample.path("ws")).is_none());
        assert!(open_regular(&sample.path("missing")).is_none());
        assert!(open_regular(&sample.file("file", "")).is_some());
    }
}
