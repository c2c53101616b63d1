//! The few colours that the command uses, and only ever on a terminal.

use std::env;

pub(in crate::cli) const BOLD: &str = "\x1b[1m";
pub(in crate::cli) const RED: &str = "\x1b[31m";
pub(in crate::cli) const GREEN: &str = "\x1b[32m";
pub(in crate::cli) const CYAN: &str = "\x1b[36m";
pub(in crate::cli) const RESET: &str = "\x1b[m";

/// For output that goes to a terminal.
pub(in crate::cli) fn wants_colour() -> bool {
    let is_refused = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    !is_refused && env::var_os("TERM").is_none_or(|terminal| terminal != "dumb")
}
