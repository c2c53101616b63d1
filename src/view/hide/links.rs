//! Examines the links on the way to a path that the owner has named.
//!
//! An earlier run's command may have put one there, to have something else hidden.

use crate::error::{Error, Result};
use crate::view::mounts::MountTable;
use crate::view::path::ResolvedPath;
use std::path::Path;

/// Refuses such a link if it leads out of the writable folders.
pub(in crate::view) fn examine_links(
    path: &Path,
    mounts: &MountTable,
    warnings: &mut Vec<String>,
) -> Result<()> {
    examine_on_host(path, mounts, warnings)?;
    refuse_way_up_from_link(path, mounts)?;
    examine_in_stage(path, mounts)
}

/// A command that makes `a` a link would have `a/../secret` lead elsewhere, and so uncover `secret`.
pub(super) fn refuse_way_up_from_link(path: &Path, mounts: &MountTable) -> Result<()> {
    let Some(last_way_up) = path.ancestors().find(|step| step.ends_with("..")) else {
        return Ok(());
    };

    let links = ResolvedPath::of(last_way_up)?.links;
    let Some(link) = links.iter().find(|link| mounts.is_replaceable(&link.path)) else {
        return Ok(());
    };

    let cause = format!(
        "it has `..` after {:?}, a link that commands can change",
        link.path
    );
    Err(Error::invalid(cause).help("spell the path without `..`"))
}

fn examine_on_host(path: &Path, mounts: &MountTable, warnings: &mut Vec<String>) -> Result<()> {
    let resolved = ResolvedPath::of(path).map_err(|error| {
        let is_suspect = |step: &&Path| step.is_symlink() && mounts.is_replaceable(step);
        match path.ancestors().find(is_suspect) {
            Some(link) => Error::from(error).help(format!("remove the link {link:?}")),
            None => Error::from(error),
        }
    })?;

    let mut links = resolved.links.iter().map(|link| &link.path);
    let Some(link) = links.find(|link| mounts.is_replaceable(link)) else {
        return Ok(());
    };
    let target = &resolved.end;
    if !mounts.is_partly_shown(target) {
        return Ok(());
    }

    // Quoted and escaped, since a command may have chosen the names.
    let finding = format!("{link:?} is a link that commands can change, and leads to");
    if !mounts.is_writable(target) {
        let cause = format!("{finding} {target:?}, outside the writable folders");
        return Err(Error::invalid(cause).help("remove the link, or name its target instead"));
    }
    if target.is_dir() {
        let warning = format!("{finding} the folder {target:?}, all of which is hidden");
        warnings.push(warning);
    }
    Ok(())
}

/// A stage's links matter only where the workspace has the file, since no guard follows a link at a
/// place that has always been empty.
fn examine_in_stage(path: &Path, mounts: &MountTable) -> Result<()> {
    let Some(files) = mounts.staged_files().filter(|_| path.exists()) else {
        return Ok(());
    };
    let in_stage = |step: &Path| Some(files.join(step.strip_prefix(mounts.workspace()).ok()?));
    let staged_link = |step: &Path| in_stage(step).filter(|staged| staged.is_symlink());

    let read_link = |step: &Path| staged_link(step).as_deref().unwrap_or(step).read_link();
    let resolved = ResolvedPath::reading_links_with(path, &read_link)?;
    let Some(link) = resolved.steps.iter().find_map(|step| staged_link(step)) else {
        return Ok(());
    };

    let target = &resolved.end;
    if mounts.is_partly_shown(target) && !mounts.is_writable(target) {
        let cause =
            format!("the stage's link {link:?} leads to {target:?}, outside the writable folders");
        return Err(Error::invalid(cause).help("remove the link"));
    }
    Ok(())
}
