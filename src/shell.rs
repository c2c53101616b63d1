//! Writing command lines for `sh`.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Quotes one word, exactly as Python's `shlex.quote` does.
pub(crate) fn quote(word: &str) -> String {
    if !word.is_empty()
        && word
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"@%+=:,./-_".contains(&byte))
    {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r#"'"'"'"#))
}

/// The arguments that make `sh` run `command`. Linux allows 128 KiB an argument, so a longer
/// command is passed in parts.
pub(crate) fn shell_argv(mut command: &str) -> Vec<OsString> {
    const PART: usize = 120_000;
    let mut argv = vec!["/bin/sh".into(), "-c".into()];
    if command.len() <= PART {
        argv.push(command.into());
        return argv;
    }
    let mut parts = Vec::new();
    while let Some((part, rest)) = (1..=PART.min(command.len()))
        .rev()
        .find_map(|at| command.split_at_checked(at))
    {
        parts.push(OsString::from(part));
        command = rest;
    }
    let joined: String = (1..=parts.len())
        .map(|number| format!("${{{number}}}"))
        .collect();
    argv.extend([format!("eval \"set --;{joined}\"").into(), "/bin/sh".into()]);
    argv.extend(parts);
    argv
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Looks a program up. Relative entries of the path are passed over.
pub(crate) fn find_on_path(name: impl AsRef<Path>, path: &OsStr) -> Option<PathBuf> {
    std::env::split_paths(path)
        .filter(|dir| dir.is_absolute())
        .map(|dir| dir.join(&name))
        .find(|it| is_executable(it))
}
