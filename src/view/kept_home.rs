//! Where the homes that last are kept.
//!
//! Nothing here opens what is in one. Only `jail` does, by descriptors and without following links.

use super::machine::Machine;
use super::mounts::MountTable;
use super::options::Options;
use super::stores::{Store, state_folder};
use crate::error::{Context, Result};
use crate::plan::KeptHome;
use crate::sha256;
use std::path::Path;

/// How much of the workspace's name, and of the hash of its path, goes into a folder's name.
const NAME_LETTERS: usize = 32;
const HASH_DIGITS: usize = 24;

/// The workspace's kept home, if one is asked for. Commands know it by `path`, or else by its own.
pub(super) fn plan(
    asked: &Options,
    machine: &Machine,
    mounts: &MountTable,
    path: Option<&Path>,
) -> Result<Option<KeptHome>> {
    // An agent's own home lasts already.
    if !asked.keep_home || asked.home.is_some() {
        return Ok(None);
    }

    let state = state_folder(machine);
    let checked = mounts.refuse_planted_links(&state);
    checked.context(format_args!("cannot keep a home in {}", state.display()))?;

    let store = Store::Homes
        .place(machine)
        .join(folder_name(mounts.workspace()));
    let path = path.map_or(store.join(KeptHome::FILES), Path::to_owned);
    Ok(Some(KeptHome { store, path }))
}

/// The name is for the owner, and the hash tells workspaces apart. No release may change either.
fn folder_name(workspace: &Path) -> String {
    let name = workspace.file_name().unwrap_or_default().to_string_lossy();
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || "-_".contains(*letter);
    let name: String = name.chars().filter(is_plain).take(NAME_LETTERS).collect();

    let mut hash = sha256::hex(workspace.as_os_str().as_encoded_bytes());
    hash.truncate(HASH_DIGITS);
    format!("{name}-{hash}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::Isolation;
    use crate::view::sample::Sample;

    #[test]
    fn a_workspaces_folder_has_the_same_name_in_every_release() {
        let name = folder_name(Path::new("/srv/my shop.2"));
        assert_eq!(name, "myshop2-df7d0538c529f0023e5cb8d1");
    }

    #[test]
    fn it_lies_in_the_state_folder_unless_an_agent_has_a_home_of_its_own() {
        let mut sample = Sample::new();
        let parent = |sample: &Sample| {
            let (plan, _) = sample.decide(Isolation::Full).unwrap();
            Some(sample.text(plan.kept_home?.store.parent()?.display()))
        };
        assert_eq!(parent(&sample), None);

        sample.asked.keep_home = true;
        sample.set_variable("XDG_STATE_HOME", "relative");
        let usual = "home/.local/state/agent-socket/homes";
        assert_eq!(parent(&sample).unwrap(), usual);
        sample.set_variable("XDG_STATE_HOME", sample.path("state"));
        assert_eq!(parent(&sample).unwrap(), "state/agent-socket/homes");

        sample.asked.home = Some(sample.folder("agents"));
        assert_eq!(parent(&sample), None);
    }

    #[test]
    fn a_state_folder_behind_a_commands_link_is_refused() {
        let mut sample = Sample::new();
        sample.asked.keep_home = true;
        sample.set_variable("XDG_STATE_HOME", sample.link("ws/state", "../home"));

        let refusal = sample.refusal(sample.decide(Isolation::Full));
        assert!(refusal.ends_with("a link that commands can change"));
    }

    #[test]
    fn a_link_in_a_kept_home_is_refused_though_the_homes_were_moved_elsewhere() {
        let mut sample = Sample::new();
        let moved = sample.folder("disk/homes");
        sample.link("home/.local/state/agent-socket/homes", moved);
        let data = sample.folder("data");

        sample.asked.read = vec![sample.link("disk/homes/a/home/link", &data)];
        let refusal = sample.refusal(sample.decide(Isolation::Full));
        assert!(refusal.ends_with("a link that commands can change"));

        sample.asked.read = vec![sample.link("disk/link", &data)];
        sample.decide(Isolation::Full).unwrap();
    }

    #[test]
    fn a_git_folder_in_a_kept_home_is_not_opened_though_it_points_back() {
        let kept = "home/.local/state/agent-socket/homes/a/home";

        for (main, is_shown) in [(kept, false), ("home/shop.git", true)] {
            let sample = Sample::new();
            let folder = format!("{main}/worktrees/a");
            let dot_git = sample.file("ws/.git", &format!("gitdir: ../{folder}"));
            sample.file(&format!("{folder}/gitdir"), dot_git.to_str().unwrap());
            sample.file(&format!("{folder}/commondir"), "../..");

            let (_, decision) = sample.decide(Isolation::Landlock).unwrap();
            assert_eq!(decision.mounts.is_shown(&sample.path(main)), is_shown);
        }
    }

    #[test]
    fn a_link_in_a_kept_home_shows_nothing_though_it_is_on_the_path() {
        let mut sample = Sample::new();
        let program = sample.program("home/private/program");
        let kept = "home/.local/state/agent-socket/homes/a/home/bin";

        for (folder, is_shown) in [(kept, false), ("home/bin", true)] {
            sample.link(&format!("{folder}/link"), &program);
            sample.set_variable("PATH", sample.path(folder));
            let (_, decision) = sample.decide(Isolation::Full).unwrap();
            assert_eq!(decision.mounts.is_shown(&program), is_shown);
        }
    }
}
