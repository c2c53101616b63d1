//! Gives the stage's pack to the owner's git, which trusts it no more than a stranger's.

use super::commit_id::CommitId;
use super::pack::{PACK, UNPACKED};
use super::program::{Git, one_line};
use crate::error::{Context, Error, Result};
use crate::stage::folder::{Lock, StageFolder};
use crate::stage::tree::shown;
use crate::sys::fd;
use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;

/// Returns the id at which `reference` now points.
pub(in crate::stage) fn fetch(folder: &StageFolder, reference: &str, _: &Lock) -> Result<String> {
    let description = folder.description()?;
    let Some(git) = Git::find(&description) else {
        return Err(Error::invalid(
            "cannot fetch: there is no git out of commands' reach",
        ));
    };
    check_reference(&git, reference)?;
    refuse_if_unpacked(folder)?;

    let stage = shown(folder.path());
    let Some(commit) = CommitId::stored(description.commit.clone())? else {
        let cause = format!("the stage {stage} has no commits to fetch");
        return Err(Error::invalid(cause));
    };

    take_in(&git, &folder.join(PACK), &commit)
        .context(format_args!("cannot fetch the commits of {stage}"))?;

    // A symbolic reference could lead to a branch.
    let words = ["update-ref", "--no-deref", reference, commit.as_str()];
    git.run(&words, Stdio::null())
        .context(format_args!("cannot update {reference}"))?;
    Ok(commit.into())
}

fn check_reference(git: &Git, reference: &str) -> Result<()> {
    let refuse = |cause| {
        Err(Error::invalid(format!(
            "cannot fetch to {reference:?}: {cause}"
        )))
    };

    if !reference.starts_with("refs/") {
        return refuse("it does not lie below refs/");
    }
    // Some file systems take any case for the same folder.
    if Path::new(&reference.to_ascii_lowercase()).starts_with("refs/heads") {
        return refuse("it is a branch, and a fetch moves none");
    }

    let words = ["check-ref-format", reference];
    if reference.contains('\0') || !git.ask(&words, Stdio::null())?.status.success() {
        return refuse("git does not allow that name");
    }
    Ok(())
}

/// An earlier run's pack would pass for all of the stage's commits.
pub(in crate::stage) fn refuse_if_unpacked(folder: &StageFolder) -> Result<()> {
    let path = folder.join(UNPACKED);
    let failure = match fs::read_to_string(&path) {
        Err(error) if fd::means_absent(&error) => return Ok(()),
        read => read.context(format_args!("cannot read {}", shown(&path)))?,
    };

    let reason = match failure.as_str() {
        "" => "it was killed".into(),
        failure => one_line(failure),
    };
    let cause = format!(
        "the latest run of the stage {} did not pack its commits: {reason}",
        shown(folder.path())
    );
    Err(Error::invalid(cause).help(
        "they are still in the stage, and any run packs them as it ends: \
         in the workspace, run `agent-socket exec --stage NAME -- true`",
    ))
}

fn take_in(git: &Git, pack: &Path, commit: &CommitId) -> Result<()> {
    let pack = File::open(pack).context(format_args!("cannot open {PACK}"))?;
    git.run(&["index-pack", "--strict", "--stdin"], pack.into())
        .context("the pack is refused")?;

    // The id and the pack need have nothing to do with each other.
    let id = commit.as_str();
    let words = ["rev-list", "--objects", "--quiet", id, "--not", "--all"];
    git.run(&words, Stdio::null())
        .context("the pack is incomplete")?;

    if git.run(&["cat-file", "-t", id], Stdio::null())? != b"commit\n" {
        return Err(Error::io(format!("{id} is not a commit")));
    }
    Ok(())
}
