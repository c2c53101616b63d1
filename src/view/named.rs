//! Shows the workspace and the paths that the owner named.

use super::mounts::MountTable;
use super::options::Options;
use super::path::ResolvedPath;
use crate::error::{Context, Error, Result};
use crate::plan::Mount;
use std::path::{Path, PathBuf};

struct Named<'a> {
    /// For messages.
    role: &'static str,
    path: &'a Path,
    mount: Mount,
}

impl Named<'_> {
    fn blame<T>(&self, result: Result<T>) -> Result<T> {
        result
            .context(format_args!(
                "cannot use {} {}",
                self.role,
                self.path.display()
            ))
            .map_err(Error::into_invalid)
    }

    fn target(&self) -> Result<PathBuf> {
        let resolved = self.blame(ResolvedPath::of(self.path).map_err(Error::from))?;
        Ok(resolved.end)
    }
}

/// A path that is named twice is shown in the later way, so `read` wins over `write`.
pub(super) fn show(
    asked: &Options,
    git_folder: Option<&Path>,
    mounts: &mut MountTable,
) -> Result<()> {
    let all = list(asked, git_folder);
    for named in &all {
        named.blame(mounts.show(named.path, named.mount))?;
    }
    refuse_planted_links(&all, mounts)
}

fn list<'a>(asked: &'a Options, git_folder: Option<&'a Path>) -> Vec<Named<'a>> {
    let mut all = Vec::new();
    let mut add = |role, path, mount| all.push(Named { role, path, mount });

    let workspace_mount = if asked.read_only {
        Mount::Read
    } else {
        Mount::Write
    };
    add("the workspace", &asked.workspace, workspace_mount);
    if let Some(folder) = git_folder {
        // A staged run changes nothing of the real repository.
        let mount = asked
            .stage
            .as_ref()
            .map_or(workspace_mount, |_| Mount::Read);
        add("the git folder", folder, mount);
    }

    for path in asked.write.iter().chain(&asked.home) {
        add("the \"write\" path", path, Mount::Write);
    }
    for path in &asked.read {
        add("the \"read\" path", path, Mount::Read);
    }
    all
}

/// A link that an earlier run's commands may have made must open nothing that the other paths do
/// not open anyway. Their order does not matter.
fn refuse_planted_links(all: &[Named], mounts: &MountTable) -> Result<()> {
    // A `read` path counts here only without links, since a planted one could else make the folder
    // of another look read-only.
    let mut within_reach = mounts.showing_nothing();
    for named in all {
        let target = named.target()?;
        if named.mount == Mount::Write || target == std::path::absolute(named.path)? {
            within_reach.insert(target, named.mount);
        }
    }

    let mut opened_anyway = mounts.showing_nothing();
    let mut suspects = Vec::new();
    for named in all {
        match within_reach.refuse_planted_links(named.path) {
            Ok(()) => opened_anyway.insert(named.target()?, named.mount),
            Err(refusal) => suspects.push((named, refusal)),
        }
    }

    for (named, refusal) in suspects {
        let target = named.target()?;
        let opens_nothing = match named.mount {
            Mount::Write => opened_anyway.is_writable(&target),
            _ => opened_anyway.is_shown(&target),
        };
        if !opens_nothing {
            return named.blame(Err(refusal));
        }
    }
    Ok(())
}
