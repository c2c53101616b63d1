//! Works out which file a path in the config means.

use std::path::{Path, PathBuf};

/// One system writes é as one character, and another as e and an accent. A name that is missing
/// gives way, with a warning, to the only one in its folder that is written in the other manner.
pub(super) fn as_on_disk(path: &Path, warnings: &mut Vec<String>) -> PathBuf {
    let mut found = PathBuf::new();
    for name in path {
        if let Some(wanted) = name.to_str()
            && let Some(twin) = twin_of_missing(&found, wanted)
        {
            found.push(twin);
            warnings.push(format!(
                "taking {wanted} to mean {}, whose accents are encoded differently",
                found.display()
            ));
        } else {
            found.push(name);
        }
    }
    found
}

/// The name in `folder` that differs from `wanted` only in how its accents are encoded.
fn twin_of_missing(folder: &Path, wanted: &str) -> Option<String> {
    if wanted.is_ascii() || folder.join(wanted).exists() {
        return None;
    }

    let mut twins = Vec::new();
    for entry in std::fs::read_dir(folder).ok()?.flatten() {
        if let Ok(name) = entry.file_name().into_string()
            && are_twins(&name, wanted)
        {
            twins.push(name);
        }
    }

    // Among several, the choice would be a guess.
    if twins.len() == 1 { twins.pop() } else { None }
}

fn are_twins(one: &str, other: &str) -> bool {
    let differ_in_manner = one.contains(is_accent) != other.contains(is_accent);
    differ_in_manner && outline(one) == outline(other)
}

/// Whether this is a combining accent, which belongs to the letter before it.
fn is_accent(character: char) -> bool {
    matches!(character, '\u{300}'..='\u{36F}')
}

/// The name, with a question mark for every letter that has an accent, in either manner.
fn outline(name: &str) -> String {
    let mut outline = String::new();
    for character in name.chars() {
        if is_accent(character) {
            outline.pop();
        }
        outline.push(if character.is_ascii() { character } else { '?' });
    }
    outline
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_name_gives_way_to_its_twin_only_if_there_is_just_one() {
        let folder = tempfile::tempdir().unwrap();
        let wanted = folder.path().join("cle\u{301}");
        let twin = folder.path().join("cl\u{E9}");
        let mut warnings = Vec::new();

        std::fs::write(&twin, "").unwrap();
        assert_eq!(as_on_disk(&wanted, &mut warnings), twin);
        assert_eq!(warnings.len(), 1);

        std::fs::write(folder.path().join("cl\u{E8}"), "").unwrap();
        assert_eq!(as_on_disk(&wanted, &mut warnings), wanted);
        assert_eq!(warnings.len(), 1);
    }
}
