//! Finds what the owner's git runs or obeys, in each repository that a change lies in.

use crate::error::{Context, Result};
use crate::stage::path_set::PathSet;
use crate::stage::tree::{Entry, Tree, is_out_of_reach, shown};
use crate::view::OwnersGit;
use std::collections::BTreeSet;
use std::path::Path;

/// With a `HEAD`, a folder is a git folder, or can be made one. Git then obeys these in it.
const OBEYED_BESIDE_HEAD: [&str; 4] = ["commondir", "config", "config.worktree", "hooks"];

/// The paths start at the workspace's top, as those of `changed` do.
pub(in crate::stage) fn protected_paths<'a>(
    workspace: &Path,
    changed: impl Iterator<Item = &'a Path>,
) -> Result<PathSet> {
    let mut paths = OwnersGit::new(workspace).guarded_paths()?;
    let guarded = PathSet::new(paths.clone());

    // That search stays near the top. Here we know which other folders matter.
    let tree = Tree::open(workspace)?;
    for folder in folders_above(changed) {
        if guarded.covers(folder) {
            continue;
        }

        let head = look(&tree, &folder.join("HEAD"))?;
        let has_head = head.is_some_and(|head| !head.shape.is_folder());
        if has_head {
            paths.extend(OBEYED_BESIDE_HEAD.map(|name| folder.join(name)));
        }

        let is_top = folder.as_os_str().is_empty();
        if !is_top && (has_head || look(&tree, &folder.join(".git"))?.is_some()) {
            let inside = OwnersGit::new(&workspace.join(folder)).guarded_paths()?;
            paths.extend(inside.iter().map(|path| folder.join(path)));
        }
    }
    Ok(PathSet::new(paths))
}

fn folders_above<'a>(paths: impl Iterator<Item = &'a Path>) -> BTreeSet<&'a Path> {
    let mut folders = BTreeSet::new();
    for path in paths {
        for folder in path.ancestors().skip(1) {
            if !folders.insert(folder) {
                break;
            }
        }
    }
    folders
}

/// What is out of our reach is out of git's too.
fn look(workspace: &Tree, path: &Path) -> Result<Option<Entry>> {
    match workspace.look(path) {
        Err(error) if is_out_of_reach(&error) => Ok(None),
        found => found.context(format_args!("cannot look at {}", shown(path))),
    }
}
