//! Spells the command that the owner is likely to type next.

use crate::inert::is_active;
use crate::shell::quote;
use std::env;
use std::path::{self, Path};

/// Shows the run: by its id if the store has its journal, or else from the journal that was named.
pub(in crate::cli) fn log_command(kept_as: Option<&str>, journal: Option<&Path>) -> Option<String> {
    if let Some(id) = kept_as {
        return command(&["log", "--run", id]);
    }

    // In full, so that no name passes for an option.
    let journal = path::absolute(journal?).ok().filter(|it| it.is_file())?;
    command(&["log", journal.to_str()?])
}

/// It begins as we were called, since we may not be on the `PATH`. There is none if it could not be
/// printed as it is.
pub(super) fn command(words: &[&str]) -> Option<String> {
    let mut line = quote(env::args_os().next()?.to_str()?);
    for word in words {
        line.push(' ');
        line.push_str(&quote(word));
    }
    (!line.contains(is_active)).then_some(line)
}
