//! Asks the owner's git how the workspace's history stands to a stage's.

#[cfg(feature = "cli")]
use super::commit_id::CommitId;
use super::program::Git;
use crate::error::Result;
#[cfg(feature = "cli")]
use crate::stage::folder::Description;
use crate::stage::folder::StageFolder;
#[cfg(feature = "cli")]
use std::process::Stdio;

/// Whether the workspace's `HEAD` is at a commit that is not known to be the stage's too.
pub(in crate::stage) fn is_behind(folder: &StageFolder) -> Result<bool> {
    let stage = folder.description()?;
    let Some(git) = Git::find(&stage) else {
        return Ok(false);
    };
    let Some(head) = git.resolve("HEAD")? else {
        return Ok(false);
    };

    let mut known = stage.base.iter().chain(&stage.commit);
    if known.any(|id| id == head.as_str()) {
        return Ok(false);
    }

    // The owner may have taken the stage's earlier commits.
    let name = folder.path().file_name().unwrap_or_default();
    let fetched = git.resolve(&format!("refs/stages/{}", name.to_string_lossy()))?;
    Ok(fetched != Some(head))
}

/// Whether another branch of the stage, or its stash, has a commit that the workspace lacks.
#[cfg(feature = "cli")]
pub(in crate::stage) fn lacks_a_tip(stage: &Description) -> Result<bool> {
    let mut question = String::new();
    for tip in &stage.tips {
        if let Some(id) = CommitId::stored(Some(tip.clone()))? {
            question += id.as_str();
            question.push('\n');
        }
    }
    if question.is_empty() {
        return Ok(false);
    }
    let Some(git) = Git::find(stage) else {
        return Ok(false);
    };

    let question = crate::sys::fd::memory_file(question.as_bytes())?;
    let answer = git.run(&["cat-file", "--batch-check"], question.into())?;
    let mut lines = answer.split(|&byte| byte == b'\n');
    Ok(lines.any(|line| line.ends_with(b" missing")))
}

/// Whether the workspace's `HEAD` has no commit that `commit` lacks.
#[cfg(feature = "cli")]
pub(in crate::stage) fn is_head_within(stage: &Description, commit: &CommitId) -> Result<bool> {
    let Some(git) = Git::find(stage) else {
        return Ok(false);
    };
    let Some(head) = git.resolve("HEAD")? else {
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
#[cfg(feature = "cli")]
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
