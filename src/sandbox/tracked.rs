//! Finds the files of our own, such as the config, that are hidden although git tracks them.

use super::back_end::Sandbox;
use super::facts::SandboxFacts;
use super::ungated::run_ungated;
use crate::shell::quote;
use std::path::{Path, PathBuf};

/// The system's git, with nothing that would have it run a program of the repository's choice.
const LIST_FILES: &str = "command -p git --literal-pathspecs -c core.fsmonitor=false \
                          -c protocol.allow=never ls-files -v";
/// How that marks a file which git compares with the index.
const COMPARED: &str = "H ";

/// The owner has not asked to hide `own_files`, and so would not know why git fails.
pub(super) fn warnings(
    own_files: &[PathBuf],
    sandbox: &dyn Sandbox,
    facts: &SandboxFacts,
) -> Vec<String> {
    let mut warnings = Vec::new();
    for file in own_files.iter().filter_map(|file| file.canonicalize().ok()) {
        if let Ok(inside) = file.strip_prefix(&facts.workspace)
            && facts.hidden.contains(&file)
            && is_tracked(inside, sandbox)
        {
            warnings.push(format!(
                "git tracks {}, which is hidden from commands, so `git diff` and `git commit -a` \
                 fail inside; keep it out of the repository, or run in the workspace: \
                 git update-index --assume-unchanged {}",
                inside.display(),
                quote(&inside.to_string_lossy())
            ));
        }
    }
    warnings
}

/// Git is asked in the sandbox, since an earlier run may have written the index.
fn is_tracked(file: &Path, sandbox: &dyn Sandbox) -> bool {
    let workspace = quote(&sandbox.workspace().to_string_lossy());
    let file = quote(&file.to_string_lossy());

    let listed = run_ungated(
        sandbox,
        &format!("cd {workspace} && {LIST_FILES} -- {file}"),
    );
    listed.is_ok_and(|line| line.starts_with(COMPARED))
}
