//! Which shell the owner gets in a sandbox, and what it is told of their terminal.

use crate::cli::printing::output::warn;
use crate::error::{Error, Result};
use crate::shell::find_on_path;
use crate::sys::tty;
use std::env;
use std::ffi::OsString;
use std::io::{IsTerminal, stdin};
use std::path::{Path, PathBuf};

const SYSTEM_SHELL: &str = "/bin/sh";
const TERMINAL_VARIABLES: [&str; 4] = ["TERM", "COLORTERM", "TERMINFO", "TERMINFO_DIRS"];

pub(super) fn require_terminal() -> Result<()> {
    if !stdin().is_terminal() {
        return Err(Error::invalid("shell needs a terminal as its stdin")
            .help("to run a script: agent-socket exec --stdin -- sh <SCRIPT"));
    }
    if tty::is_in_background(&stdin()) {
        return Err(Error::invalid("shell needs the foreground of its terminal"));
    }
    Ok(())
}

/// The one that `SHELL` names, if commands can read it.
pub(super) fn choose_shell(check_readable: &dyn Fn(&Path) -> Result<()>) -> String {
    let Some(named) = env::var_os("SHELL").filter(|named| !named.is_empty()) else {
        return SYSTEM_SHELL.into();
    };
    let path = env::var_os("PATH").unwrap_or_default();
    let file = find_on_path(&named, &path).unwrap_or_else(|| PathBuf::from(named));

    let why_not = match (check_readable(&file), file.to_str()) {
        (Ok(()), Some(file)) => return file.into(),
        (Ok(()), None) => "its path is not UTF-8".into(),
        (Err(error), _) => why_unreadable(&file, &error),
    };
    let file = file.display();
    warn(format_args!(
        "{SYSTEM_SHELL} runs in place of your shell, {file}: {why_not}"
    ));
    SYSTEM_SHELL.into()
}

fn why_unreadable(file: &Path, error: &Error) -> String {
    match file.parent() {
        Some(folder) if file.is_absolute() && file.is_file() => {
            format!(
                "commands cannot read it; --read {} would show it",
                folder.display()
            )
        }
        _ => error.to_string(),
    }
}

pub(super) fn terminal_variables(program: &str) -> Vec<(OsString, OsString)> {
    let mut variables = vec![("SHELL".into(), program.into())];
    for name in TERMINAL_VARIABLES {
        variables.extend(env::var_os(name).map(|value| (name.into(), value)));
    }
    variables
}
