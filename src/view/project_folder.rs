//! Follows the name of a folder to which the owner has given settings.
//!
//! Any folder of the owner's may once have been a workspace. A link that a command left there
//! could turn one project's settings on another.

use super::machine::Machine;
use super::path::ResolvedPath;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const GROUP_OR_OTHERS_WRITE: u32 = 0o022;

pub(crate) struct ProjectFolder {
    /// Free of links.
    pub(crate) path: PathBuf,
    /// The first link on the way that a command could have made, in any run.
    pub(crate) suspect_link: Option<PathBuf>,
}

impl ProjectFolder {
    /// Where `named` leads, if that is the workspace, which is free of links, or a folder above it.
    pub(crate) fn holding(workspace: &Path, named: &Path) -> Option<Self> {
        let resolved = ResolvedPath::of(named).ok()?;
        if !workspace.starts_with(&resolved.end) {
            return None;
        }

        let machine = Machine::current();
        let mut links = resolved.links.into_iter().map(|link| link.path);
        Some(Self {
            suspect_link: links.find(|link| !is_owners(link, workspace, &machine)),
            path: resolved.end,
        })
    }
}

fn is_owners(link: &Path, workspace: &Path, machine: &Machine) -> bool {
    let Some(folder) = link.parent() else {
        return false;
    };
    // `~` is the home by whatever way it leads there.
    let is_on_the_way_home = || links_to_the_home(machine).iter().any(|way| way == link);

    // Commands that could write the home had all of the owner's start-up files anyway.
    let holds_the_home = machine.home.starts_with(folder) && !folder.starts_with(workspace);
    holds_the_home || is_closed_to_commands(folder, machine) || is_on_the_way_home()
}

fn links_to_the_home(machine: &Machine) -> Vec<PathBuf> {
    let named = machine.variable("HOME").unwrap_or_default();
    let links = ResolvedPath::of(Path::new(named)).map(|resolved| resolved.links);
    let links = links.unwrap_or_default().into_iter();
    links.map(|link| link.path).collect()
}

/// Commands have no capabilities, so even root's are bound by the folder's mode.
fn is_closed_to_commands(folder: &Path, machine: &Machine) -> bool {
    folder
        .metadata()
        .is_ok_and(|found| found.uid() != machine.uid && found.mode() & GROUP_OR_OTHERS_WRITE == 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::sample::Sample;

    #[test]
    fn a_link_is_the_owners_only_where_no_ordinary_workspace_could_have_held_it() {
        let mut sample = Sample::new();
        sample.machine.uid = sample.owner();
        sample.folder("home/src");
        sample.folder("mnt");
        let judge = |sample: &Sample, link, workspace| {
            is_owners(&sample.path(link), &sample.path(workspace), &sample.machine)
        };

        assert!(judge(&sample, "home/link", "ws"));
        assert!(judge(&sample, "link", "ws"));
        assert!(!judge(&sample, "home/link", "home"));
        assert!(!judge(&sample, "home/src/link", "ws"));
        assert!(!judge(&sample, "mnt/link", "ws"));

        sample.set_variable("HOME", sample.link("mnt/ann", "../home"));
        assert!(judge(&sample, "mnt/ann", "ws"));

        sample.machine.uid += 1;
        assert!(judge(&sample, "mnt/link", "ws"));
        sample.set_mode("mnt", 0o775);
        assert!(!judge(&sample, "mnt/link", "ws"));
    }
}
