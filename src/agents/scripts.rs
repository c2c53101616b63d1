//! The files that an agent's command line runs.

use crate::process::Program;
use std::path::PathBuf;

/// The agent may be a script for an interpreter, as in `node /opt/agent/main.js`. The program must
/// have been resolved.
pub(super) fn program_and_scripts(program: &Program) -> Vec<PathBuf> {
    let words = program.argv.iter().map(PathBuf::from);
    words
        .filter(|path| path.is_absolute() && path.is_file())
        .collect()
}
