//! Copies the files that the system's ssh config includes.
//!
//! ssh takes such a file only if it is root's or the user's. Under full isolation no other user
//! exists, so root's files appear to be nobody's. A copy is the user's.

use super::disk;
use super::machine::Machine;
use super::mounts::MountTable;
use crate::plan::PlannedFile;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const CONFIGS: [&str; 2] = ["/etc/ssh/ssh_config", "/usr/etc/ssh/ssh_config"];
const MAX_FILES: usize = 64;
const MAX_FILE_BYTES: usize = 256 << 10;
const OTHERS_READ: u32 = 0o004;

/// Each stands in for a file that commands can read anyway.
pub(super) fn included_files(machine: &Machine, mounts: &MountTable) -> Vec<PlannedFile> {
    if machine.is_root() {
        return Vec::new();
    }

    let mut waiting = Vec::new();
    for config in CONFIGS {
        if let Some((_, text)) = read_if_public(&machine.system_path(config), mounts) {
            waiting.extend(includes(&text, machine));
        }
    }

    // Sorted by path.
    let mut copies: Vec<PlannedFile> = Vec::new();
    while let Some(file) = waiting.pop()
        && copies.len() < MAX_FILES
    {
        if let Some((path, text)) = read_if_public(&file, mounts)
            && let Err(place) = copies.binary_search_by(|copy| copy.path.cmp(&path))
        {
            waiting.extend(includes(&text, machine));
            copies.insert(place, PlannedFile { path, text });
        }
    }
    copies
}

/// The real path and the text of a file that commands can read and cannot change.
fn read_if_public(file: &Path, mounts: &MountTable) -> Option<(PathBuf, String)> {
    let real_file = disk::resolve(file).ok()?.end;
    let is_public = real_file.metadata().ok()?.mode() & OTHERS_READ != 0;
    if !is_public || !mounts.is_shown(&real_file) || mounts.is_exposed(file) {
        return None;
    }

    let text = disk::read_whole(&real_file, MAX_FILE_BYTES).ok()?;
    Some((real_file, String::from_utf8_lossy(&text).into()))
}

/// The files that a config may include.
fn includes(config: &str, machine: &Machine) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for line in config.lines() {
        let Some((keyword, rest)) = line.trim_start().split_once([' ', '\t', '=']) else {
            continue;
        };
        if !keyword.eq_ignore_ascii_case("include") {
            continue;
        }

        for pattern in words(rest.trim_start_matches([' ', '\t', '='])) {
            files.extend(expand(&machine.system_path("/etc/ssh").join(pattern)));
        }
    }
    files
}

/// Every second piece lies between quotes, and is one word.
fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for (number, piece) in text.split('"').enumerate() {
        if number % 2 == 1 {
            words.push(piece);
        } else {
            words.extend(piece.split_whitespace());
        }
    }
    words
}

/// A name with a wildcard stands for every name in its folder, since a spare copy does no harm.
fn expand(pattern: &Path) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    for name in pattern {
        if name.to_string_lossy().contains(['*', '?', '[']) {
            let entries = paths.iter().flat_map(|folder| disk::entries(folder));
            paths = entries.take(MAX_FILES).map(|entry| entry.path()).collect();
        } else {
            paths.iter_mut().for_each(|path| path.push(name));
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Mount;
    use crate::view::options::Isolation;
    use crate::view::sample::{NOTHING, Sample};

    fn copied(sample: &Sample) -> Vec<String> {
        let mounts = sample.mounts(Isolation::Full, &[("etc", Mount::Read)]);
        let files = included_files(&sample.machine, &mounts);
        sample.names(files.iter().map(|file| &file.path))
    }

    #[test]
    fn includes_are_followed_through_patterns_links_and_circles() {
        let mut sample = Sample::new();
        sample.file("etc/ssh/ssh_config", "#Include no\n include = d/*.conf");
        sample.file("etc/ssh/no", "");
        sample.file("etc/ssh/d/a.conf", "Include d/a.conf \"b c\"");
        sample.link("etc/ssh/b c", sample.file("etc/policy", ""));
        assert_eq!(copied(&sample), ["etc/policy", "etc/ssh/d/a.conf"]);

        sample.machine.uid = 0;
        assert_eq!(copied(&sample), NOTHING);
    }

    #[test]
    fn what_commands_could_not_read_or_could_have_chosen_is_not_copied() {
        let sample = Sample::new();
        sample.file("etc/ssh/ssh_config", "Include d/*");
        sample.file("etc/ssh/d/open", "");
        sample.file("etc/ssh/d/closed", "");
        sample.set_mode("etc/ssh/d/closed", 0o640);
        sample.link("etc/ssh/d/outside", sample.file("home/secret", ""));
        let planted = sample.link("ws/link", sample.file("etc/other", ""));
        sample.link("etc/ssh/d/planted", planted);

        assert_eq!(copied(&sample), ["etc/ssh/d/open"]);
    }
}
