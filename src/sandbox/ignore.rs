//! The lines that have commands' git pass over a hidden file.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// These have a meaning in a pattern. A space has one only at the end, but may be escaped anywhere.
const SPECIAL: &str = "\\*?[ ";

/// A pattern for this path from the repository's top.
pub(super) fn pattern_for(inside: &Path) -> String {
    let mut pattern = String::from("/");
    for chunk in inside.as_os_str().as_bytes().utf8_chunks() {
        for character in chunk.valid().chars() {
            if matches!(character, '\n' | '\r') {
                // A line cannot hold it, so any one byte has to do.
                pattern.push('?');
                continue;
            }
            if SPECIAL.contains(character) {
                pattern.push('\\');
            }
            pattern.push(character);
        }

        // Nor can the command that writes the line hold these.
        pattern.push_str(&"?".repeat(chunk.invalid().len()));
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ffi::OsStr;

    #[test]
    fn a_name_matches_itself_and_stays_on_one_line() {
        let pattern = |name| pattern_for(Path::new(OsStr::from_bytes(name)));

        assert_eq!(pattern(b"conf/.env"), "/conf/.env");
        assert_eq!(pattern(br"[a]*?\ "), r"/\[a]\*\?\\\ ");
        assert_eq!(pattern(b"a\n!b\xff"), "/a?!b?");
    }
}
