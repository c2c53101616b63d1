//! Compares the matcher of `hide` with a plain definition. The fuzzer and a property test share it.

use super::matcher::{Matcher, Verdict};
use super::pattern::Pattern;
use crate::wildcard::fits;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The definition takes exponential time, so it gets nothing with more slashes than this.
const MAX_SLASHES: usize = 8;

/// The first line is a file's path in the workspace, and each further line an entry of `hide`.
pub fn patterns(input: &[u8]) {
    let mut lines = input.split(|&byte| byte == b'\n').map(OsStr::from_bytes);
    let file = lines.next().unwrap_or_default();
    let entries: Vec<&OsStr> = lines.collect();

    // Any bytes must be matched without a panic, and in time.
    let found = by_matcher(file, &entries);

    let entries: Option<Vec<&str>> = entries.into_iter().map(ordinary).collect();
    if let (Some(file), Some(entries)) = (ordinary(file), entries) {
        assert_eq!(found, by_definition(file, &entries), "{file} {entries:?}");
    }
}

/// The text, if it is a short relative path, without `.`, `..` or doubled slashes.
fn ordinary(text: &OsStr) -> Option<&str> {
    let text = text.to_str()?;
    let path = text.strip_prefix('!').unwrap_or(text);
    let mut names = path.strip_suffix('/').unwrap_or(path).split('/');

    let is_plain = names.all(|name| !matches!(name, "" | "." | ".."));
    (is_plain && text.matches('/').count() <= MAX_SLASHES).then_some(text)
}

/// How many names the hidden path has: the file's own, or that of a folder above it.
fn by_matcher(file: &OsStr, entries: &[&OsStr]) -> Option<usize> {
    let parse = |entry: &&OsStr| Pattern::parse(Path::new(entry), Path::new("/w"));
    let mut matcher = Matcher::new(entries.iter().filter_map(parse).collect());

    let path = Path::new("w").join(file);
    let names: Vec<&OsStr> = path.iter().collect();
    let mut progress = matcher.start();
    for (depth, name) in names.iter().enumerate() {
        let wanted = matcher.wanted_names(&progress);
        if wanted.is_some_and(|wanted| !wanted.contains(name)) {
            return None;
        }

        match matcher.judge(&progress, name, depth + 1 < names.len()) {
            Verdict::Hide => return Some(depth),
            Verdict::Enter(inside) => progress = inside,
            Verdict::Leave => return None,
        }
    }
    None
}

fn by_definition(file: &str, entries: &[&str]) -> Option<usize> {
    let names: Vec<&str> = file.split_terminator('/').collect();

    (1..=names.len()).find(|&depth| {
        let is_folder = depth < names.len();
        let mut is_hidden = false;
        for entry in entries {
            match entry.strip_prefix('!') {
                Some(rest) => is_hidden &= !matches(rest, &names[..depth], is_folder),
                None if !entry.contains(['*', '?']) => {}
                None => is_hidden |= matches(entry, &names[..depth], is_folder),
            }
        }
        is_hidden
    })
}

fn matches(pattern: &str, names: &[&str], is_folder: bool) -> bool {
    if pattern.ends_with('/') && !is_folder {
        return false;
    }

    match pattern.split_terminator('/').collect::<Vec<_>>()[..] {
        [only] => fits(only, names[names.len() - 1]),
        ref parts => parts_match(parts, names),
    }
}

fn parts_match(parts: &[&str], names: &[&str]) -> bool {
    match (parts, names) {
        (["**"], _) => !names.is_empty(),
        (["**", rest @ ..], _) => (0..=names.len()).any(|skip| parts_match(rest, &names[skip..])),
        ([part, rest @ ..], [name, more @ ..]) => fits(part, name) && parts_match(rest, more),
        _ => parts.is_empty() && names.is_empty(),
    }
}
