//! What a shell needs from us: quoted words, its arguments, and programs found on a path.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const SHELL: &str = "/bin/sh";
/// Linux allows 128 KiB an argument.
const MAX_ARGUMENT_BYTES: usize = 120_000;
const EXECUTABLE_BY_ANYONE: u32 = 0o111;

/// Quotes one word, exactly as Python's `shlex.quote` does.
pub(crate) fn quote(word: &str) -> String {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"@%+=:,./-_".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_safe) {
        return word.into();
    }

    // Nothing can be escaped within single quotes, so a single quote goes between two such strings.
    format!("'{}'", word.replace('\'', r#"'"'"'"#))
}

/// Whether a shell takes it as the name of a variable.
pub(crate) fn is_variable_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    name.starts_with(|first: char| !first.is_ascii_digit()) && name.bytes().all(is_allowed)
}

/// Whether the text can be given to a program as one argument.
pub(crate) fn fits_one_argument(text: &str) -> bool {
    text.len() <= MAX_ARGUMENT_BYTES && !text.contains('\0')
}

/// The arguments that make `sh` run `command`, however long that is.
pub(crate) fn shell_argv(command: &str) -> Vec<OsString> {
    let mut argv = vec![SHELL.into(), "-c".into()];
    if command.len() <= MAX_ARGUMENT_BYTES {
        argv.push(command.into());
        return argv;
    }

    // The parts become `$1`, `$2` and so on, which the shell joins and runs. `set --` clears them
    // first, so the command finds no arguments, as a short one does.
    let parts = split_into_arguments(command);
    let joined: String = (1..=parts.len())
        .map(|number| format!("${{{number}}}"))
        .collect();
    argv.push(format!("eval \"set --;{joined}\"").into());

    // This one becomes `$0`.
    argv.push(SHELL.into());
    argv.extend(parts);
    argv
}

fn split_into_arguments(mut text: &str) -> Vec<OsString> {
    let mut parts = Vec::new();
    while !text.is_empty() {
        let mut length = text.len().min(MAX_ARGUMENT_BYTES);
        while !text.is_char_boundary(length) {
            length -= 1;
        }

        let (part, rest) = text.split_at(length);
        parts.push(part.into());
        text = rest;
    }
    parts
}

pub(crate) fn is_executable(path: &Path) -> bool {
    let Ok(metadata) = path.metadata() else {
        return false;
    };
    metadata.is_file() && metadata.permissions().mode() & EXECUTABLE_BY_ANYONE != 0
}

/// Looks a program up. Relative entries of the path are passed over.
pub(crate) fn find_on_path(name: impl AsRef<Path>, path: &OsStr) -> Option<PathBuf> {
    env::split_paths(path)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(&name))
        .find(|candidate| is_executable(candidate))
}

/// `~` and `~/…` start at the home folder.
pub(crate) fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_quoted_only_if_it_needs_to_be() {
        assert_eq!(quote("aZ0@%+=:,./-_"), "aZ0@%+=:,./-_");
        assert_eq!(quote(""), "''");
        assert_eq!(quote("a $b"), "'a $b'");
        assert_eq!(quote("it's"), r#"'it'"'"'s'"#);
    }

    #[test]
    fn a_long_command_is_passed_in_parts_of_whole_characters() {
        let longest = "a".repeat(120_000);
        assert_eq!(shell_argv(&longest), ["/bin/sh", "-c", &longest]);

        let first = &longest[1..];
        let script = r#"eval "set --;${1}${2}""#;
        assert_eq!(
            shell_argv(&format!("{first}é")),
            ["/bin/sh", "-c", script, "/bin/sh", first, "é"]
        );
    }
}
