//! What the owner should know about a local sandbox that did start.

use super::facts::SandboxFacts;
use crate::shell::quote;
use crate::view::Isolation;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub(super) const NO_FOLDER_RENAMES: &str = "on this stage, renaming a folder of the workspace fails \
    with EXDEV, as in `git mv`: no seccomp listener is to be had, perhaps because a container \
    manager has taken it";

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

/// The ways in which a writable workspace is not what its owner is likely to expect. `home`
/// and `uid` are the owner's.
pub(super) fn about_the_workspace(
    facts: &SandboxFacts,
    home: Option<&Path>,
    uid: u32,
) -> Vec<String> {
    let mut warnings = facts.warnings.clone();
    if facts.isolation == Isolation::None || facts.read_only {
        return warnings;
    }

    // The workspace's path is free of links, and the home's need not be.
    let home = home.map(|home| home.canonicalize().unwrap_or(home.into()));
    if home.is_some_and(|home| home.starts_with(&facts.workspace)) {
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
            "git will not work inside, because the repository's top, {}, is above the workspace; \
             --workspace {} would make it work",
            top.display(),
            quote(&top.to_string_lossy())
        ));
    }

    // Commands have no capabilities, so even root's are bound by the folder's mode.
    if let Ok(folder) = facts.workspace.metadata()
        && folder.uid() != uid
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

/// The nearest folder with a `.git`, at or above this one.
pub(crate) fn repository_top(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::sample::{NOTHING, Sample};

    fn warnings(sample: &Sample, tier: Isolation, home: &str, uid: u32) -> Vec<String> {
        let (plan, decision) = sample.decide(tier).unwrap();
        let facts = SandboxFacts::new(&sample.asked, &plan, &decision);

        let warnings = about_the_workspace(&facts, Some(&sample.path(home)), uid);
        warnings.iter().map(|text| sample.text(text)).collect()
    }

    /// The repository keeps whatever lies above the sample from mattering.
    fn sample_with_repository() -> Sample {
        let sample = Sample::new();
        sample.folder("ws/.git");
        sample
    }

    #[test]
    fn the_shortfall_names_what_each_older_abi_lacks() {
        for (abi, sockets, signals) in [
            (5, true, true),
            (6, true, false),
            (8, true, false),
            (9, false, false),
        ] {
            let text = landlock_shortfall(abi);
            assert!(text.starts_with("They share the host's network"), "{text}");
            assert_eq!(text.contains("Unix sockets"), sockets, "{abi}");
            assert_eq!(text.contains("signal"), signals, "{abi}");
        }
    }

    #[test]
    fn a_workspace_that_holds_the_home_is_warned_of_if_it_is_confined_and_writable() {
        let mut sample = sample_with_repository();
        let uid = sample.owner();
        let expected = "the workspace holds your home folder, so commands can read and change \
                        your keys and start-up files";

        assert_eq!(warnings(&sample, Isolation::Full, "ws/me", uid), [expected]);
        sample.link("linked", sample.folder("ws/me"));
        assert_eq!(
            warnings(&sample, Isolation::Full, "linked", uid),
            [expected]
        );
        assert_eq!(warnings(&sample, Isolation::Full, "home", uid), NOTHING);
        assert_eq!(warnings(&sample, Isolation::None, "ws/me", uid), NOTHING);

        sample.asked.read_only = true;
        assert_eq!(warnings(&sample, Isolation::Full, "ws/me", uid), NOTHING);
    }

    #[test]
    fn a_repository_above_the_workspace_is_warned_of_unless_it_is_shown() {
        let mut sample = sample_with_repository();
        let uid = sample.owner();
        sample.asked.workspace = sample.folder("ws/part");

        let expected = "git will not work inside, because the repository's top, ws, is above the \
                        workspace; --workspace ws would make it work";
        assert_eq!(warnings(&sample, Isolation::Full, "home", uid), [expected]);

        sample.asked.read = sample.paths(["ws/.git"]);
        assert_eq!(warnings(&sample, Isolation::Full, "home", uid), NOTHING);
    }

    #[test]
    fn another_users_workspace_is_warned_of_unless_more_than_they_may_write_it() {
        let sample = sample_with_repository();
        let owner = sample.owner();
        let strangers_warnings = || warnings(&sample, Isolation::Full, "home", owner + 1);

        sample.set_mode("ws", 0o755);
        let expected = format!(
            "commands cannot write the workspace, which belongs to user {owner}; run \
             agent-socket as that user"
        );
        assert_eq!(strangers_warnings(), [expected]);

        for mode in [0o775, 0o757] {
            sample.set_mode("ws", mode);
            assert_eq!(strangers_warnings(), NOTHING);
        }
    }
}
