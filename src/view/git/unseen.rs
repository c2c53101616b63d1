//! Tells the owner of the folders that the workspace's git needs, and that commands cannot see.
//!
//! A command may have written the pointers to them, so they open nothing. Nor is a folder so much as
//! suggested, unless it looks like git's.

use super::bounds::printable;
use super::outside::{git_folder_of, looks_like_gits, main_folder_of_worktree};
use super::reader::{Reader, as_path};
use crate::shell;
use crate::view::disk;
use crate::view::mounts::MountTable;
use crate::view::path::ResolvedPath;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};

/// How many lines are followed, of all lists of alternates together.
const MAX_ALTERNATES: usize = 16;
const MAX_LIST_BYTES: usize = 64 << 10;

/// Returns the warnings. Where a folder is shown, the owner's links to it are made again inside.
pub(super) fn check(reader: &mut Reader, mounts: &mut MountTable) -> Vec<String> {
    let mut warnings = Vec::new();
    let dot_git = mounts.workspace().join(".git");
    let Some(way) = git_folder_of(&dot_git, reader) else {
        return warnings;
    };

    let folder = main_folder_of_worktree(&way.end, reader).unwrap_or(way.end.clone());
    if !looks_like_gits(&folder) {
        return warnings;
    }

    if !is_in_view(way, mounts) {
        let is_read_only = !mounts.is_writable(mounts.workspace());
        let option = if is_read_only { "--read" } else { "--write" };
        warnings.push(warning("its .git leads to", &folder, option));
    }

    for way in alternates(folder.join("objects"), reader) {
        let objects = way.end.clone();
        if !is_in_view(way, mounts) {
            warnings.push(warning("it borrows objects from", &objects, "--read"));
        }
    }
    warnings
}

fn is_in_view(mut way: ResolvedPath, mounts: &mut MountTable) -> bool {
    if !mounts.is_shown(&way.end) {
        return false;
    }

    // Commands' own links are there already, and the sandbox has its own /proc and /dev.
    way.links.retain(|link| {
        let is_the_sandboxes = link.path.starts_with("/proc") || link.path.starts_with("/dev");
        !is_the_sandboxes && !mounts.is_shown(&link.path)
    });

    // By a detour with `..`, a command could learn where any link of the owner's leads.
    let is_on_the_way = |target: PathBuf| way.end.starts_with(target);
    way.links
        .retain(|link| disk::real_path(&link.path).is_some_and(is_on_the_way));
    mounts.add_links(way.links);
    true
}

fn warning(finding: &str, folder: &Path, option: &str) -> String {
    let folder = shell::quote(&printable(folder));
    format!(
        "git will fail in the workspace, because {finding} a folder that commands cannot see; \
         if you set that up yourself, add {option} {folder}"
    )
}

/// The folders of objects that this one borrows from, and those that they borrow from in turn.
fn alternates(objects: PathBuf, reader: &mut Reader) -> Vec<ResolvedPath> {
    let mut found = Vec::new();
    let mut waiting = VecDeque::from(listed_in(&objects, reader));
    let mut known = vec![objects];

    for _ in 0..MAX_ALTERNATES {
        let Some(path) = waiting.pop_front() else {
            break;
        };
        if let Ok(way) = reader.resolve(&path)
            && holds_objects(&way.end)
            && !known.contains(&way.end)
        {
            known.push(way.end.clone());
            waiting.extend(listed_in(&way.end, reader));
            found.push(way);
        }
    }
    found
}

fn listed_in(objects: &Path, reader: &mut Reader) -> Vec<PathBuf> {
    let Ok(Ok(list)) = reader.read_start(&objects.join("info/alternates"), MAX_LIST_BYTES) else {
        return Vec::new();
    };

    let lines = list.split(|&byte| byte == b'\n');
    let paths = lines.filter(|line| !line.is_empty() && !line.starts_with(b"#"));
    let paths = paths.take(MAX_ALTERNATES);
    paths.map(|line| objects.join(as_path(line))).collect()
}

fn holds_objects(folder: &Path) -> bool {
    folder.join("pack").is_dir() && folder.join("info").is_dir()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::options::Isolation;
    use crate::view::sample::Sample;

    #[test]
    fn a_pointer_cannot_have_a_link_made_inside_by_a_detour_through_it() {
        let sample = Sample::new();
        for name in ["ws/lender/pack", "ws/lender/info"] {
            sample.folder(name);
        }
        sample.file("ws/.git/HEAD", "");
        let private = sample.link("home/private", sample.folder("clients/name"));
        let alias = sample.link("home/alias", sample.path("ws"));

        let detour = format!("{}/../../home/alias/lender", private.display());
        sample.file("ws/.git/objects/info/alternates", &detour);
        let mut mounts = sample.mounts(Isolation::Full, &[]);
        check(&mut Reader::new(), &mut mounts);

        assert_eq!(Vec::from_iter(mounts.links().keys()), [&alias]);
    }
}
