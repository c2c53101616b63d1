//! Asks the owner's git how the workspace's history stands to a stage's.

use super::commit_id::CommitId;
use super::program::{Git, failure};
use crate::error::Result;
use crate::stage::folder::Description;
use std::process::Stdio;

/// Whether the workspace's `HEAD` has no commit that `commit` lacks.
pub(in crate::stage) fn is_head_within(stage: &Description, commit: &CommitId) -> Result<bool> {
    let Some(git) = Git::find(stage) else {
        return Ok(false);
    };
    let Some(head) = resolve(&git, "HEAD")? else {
        return Ok(true);
    };

    let words = [
        "merge-base",
        "--is-ancestor",
        head.as_str(),
        commit.as_str(),
    ];
    Ok(git.ask(&words, Stdio::null())?.status.success())
}

/// Whether a reference of the workspace's repository leads to the commit.
pub(in crate::stage) fn is_fetched(stage: &Description, commit: &CommitId) -> Result<bool> {
    let Some(git) = Git::find(stage) else {
        return Ok(false);
    };

    // It fails if the repository lacks the commit.
    let words = [
        "rev-list",
        "--max-count=1",
        commit.as_str(),
        "--not",
        "--all",
    ];
    let reply = git.ask(&words, Stdio::null())?;
    Ok(reply.status.success() && reply.answer.is_empty())
}

/// It is `None` if the name stands for nothing, as `HEAD` does on a branch without commits.
fn resolve(git: &Git, name: &str) -> Result<Option<CommitId>> {
    let reply = git.ask(&["rev-parse", "--verify", "--quiet", name], Stdio::null())?;
    match reply.status.code() {
        Some(0) => CommitId::printed(&reply.answer).map(Some),
        Some(1) => Ok(None),
        _ => Err(failure(&reply)),
    }
}
