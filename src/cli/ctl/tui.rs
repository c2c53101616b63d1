//! `ctl tui`: becomes Codex's TUI, attached to the host's conversation.

use crate::error::{Error, Result};
use serde::Deserialize;
use serde_json::Value;
use std::io::{IsTerminal, stdin, stdout};
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Checked before the host is asked, which makes approvals wait for a TUI.
pub(super) fn require_terminal() -> Result<()> {
    if stdin().is_terminal() && stdout().is_terminal() {
        return Ok(());
    }
    Err(
        Error::invalid("tui needs a terminal as its stdin and stdout")
            .help("with --json it prints the command line instead"),
    )
}

/// Returns only if that fails.
pub(super) fn become_tui(result: &Value) -> Error {
    let argv = Vec::<String>::deserialize(&result["argv"]).unwrap_or_default();
    let Some((program, arguments)) = argv.split_first() else {
        return Error::invalid("the host has named no program");
    };

    // In the workspace, it would find a `.codex/config.toml` that commands can write.
    let mut tui = Command::new(program);
    let error = tui.args(arguments).current_dir("/").env("PWD", "/").exec();
    Error::io(format!("cannot run {program:?}: {error}"))
}
