//! What the owner should know about a local sandbox that did start.

use super::facts::SandboxFacts;
use crate::sys::rights;
use crate::view::Isolation;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The mode bits by which others than its owner may write a folder.
const GROUP_OR_OTHERS_WRITE: u32 = 0o022;

/// What the Landlock tier lacks, on a kernel with this ABI.
pub(super) fn landlock_shortfall(abi: u32) -> String {
    let mut text = String::from(
        "They share the host's network, process list, terminals and /dev/shm, can change the \
         repository's git hooks and config, and can see and chmod files that they cannot read.",
    );
    if abi < 9 {
        text += " They can connect to the host's Unix sockets, such as Docker's, systemd's or an \
                 SSH agent's.";
    }
    if abi < 6 {
        text += " They can signal your other processes.";
    }
    text
}

/// The ways in which a writable workspace is not what its owner is likely to expect.
pub(super) fn about_the_workspace(facts: &SandboxFacts) -> Vec<String> {
    let mut warnings = Vec::new();
    if facts.isolation == Isolation::None || facts.read_only {
        return warnings;
    }

    if std::env::home_dir().is_some_and(|home| home.starts_with(&facts.workspace)) {
        warnings.push(
            "the workspace holds your home folder, so commands can read and change your keys and \
             start-up files"
                .into(),
        );
    }

    if let Some(top) = repository_top(&facts.workspace)
        && !facts.shows(&top.join(".git"))
    {
        warnings.push(format!(
            "git will not work inside, because the repository's top, {}, is above the workspace",
            top.display()
        ));
    }

    // Commands have no capabilities, so even root's are bound by the folder's mode.
    if let Ok(folder) = facts.workspace.metadata()
        && folder.uid() != rights::uid()
        && folder.mode() & GROUP_OR_OTHERS_WRITE == 0
    {
        warnings.push(format!(
            "commands cannot write the workspace, which belongs to user {}; \
             run agent-socket as that user",
            folder.uid()
        ));
    }
    warnings
}

fn repository_top(workspace: &Path) -> Option<&Path> {
    workspace
        .ancestors()
        .find(|above| above.join(".git").exists())
}
