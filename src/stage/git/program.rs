//! Runs the owner's git in the workspace, so that it starts nothing that a setting names.

use super::commit_id::CommitId;
use crate::error::{Context, Error, Result};
use crate::inquiry::{Inquiry, Reply};
use crate::stage::folder::Description;
use crate::view::OwnersGit;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

/// Enough to check a pack of the largest size.
const TIMEOUT: Duration = Duration::from_secs(600);
/// Enough for the names of several million files.
const MAX_ANSWER_BYTES: usize = 1 << 30;

const OPTIONS: [&str; 7] = [
    "--no-pager",
    "--no-optional-locks",
    "--no-replace-objects",
    "-c",
    "core.hooksPath=/dev/null",
    // Before 2.36, git would take `false` for a program's name.
    "-c",
    "core.fsmonitor=",
];
const VARIABLES: [(&str, &str); 3] = [
    // A partial clone would ask its remote for a missing object, whose id a command can choose.
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", ""),
    // Otherwise each path of an answer is a write of its own.
    ("GIT_FLUSH", "0"),
];

pub(super) struct Git<'a> {
    owners: OwnersGit,
    workspace: &'a Path,
}

impl<'a> Git<'a> {
    /// It is `None` if the owner has no git that was out of the reach of the stage's commands.
    pub(super) fn find(stage: &'a Description) -> Option<Self> {
        let workspace = &stage.workspace;
        let owners = OwnersGit::new(workspace).with_writable(&stage.write);
        owners.command()?;
        Some(Self { owners, workspace })
    }

    /// The reply, whatever the exit status. Git has no locale, so its messages are in English.
    pub(super) fn ask(&self, words: &[impl AsRef<OsStr>], stdin: Stdio) -> Result<Reply> {
        let git = self.owners.command();
        let mut git = git.ok_or_else(|| Error::io("git is no longer on the path"))?;
        git.envs(VARIABLES).arg("-C").arg(self.workspace);
        git.args(OPTIONS).args(words);

        Inquiry::run(git, stdin, TIMEOUT, MAX_ANSWER_BYTES).context("git gave no answer")
    }

    /// What it prints, if it succeeds.
    pub(super) fn run(&self, words: &[impl AsRef<OsStr>], stdin: Stdio) -> Result<Vec<u8>> {
        let reply = self.ask(words, stdin)?;
        if !reply.status.success() {
            return Err(failure(&reply));
        }
        Ok(reply.answer)
    }

    /// It is `None` if the name stands for nothing, as `HEAD` does on a branch without commits.
    pub(super) fn resolve(&self, name: &str) -> Result<Option<CommitId>> {
        self.resolve_with(&[], name)
    }

    /// The same, in this git folder and not the one that git would find.
    pub(super) fn resolve_in(&self, git_folder: &Path, name: &str) -> Result<Option<CommitId>> {
        self.resolve_with(&[Path::new("--git-dir"), git_folder], name)
    }

    fn resolve_with(&self, options: &[&Path], name: &str) -> Result<Option<CommitId>> {
        let question = ["rev-parse", "--verify", "--quiet", name].map(Path::new);
        let reply = self.ask(&[options, &question].concat(), Stdio::null())?;

        match reply.status.code() {
            Some(0) => CommitId::printed(&reply.answer).map(Some),
            Some(1) => Ok(None),
            _ => Err(failure(&reply)),
        }
    }
}

pub(super) fn failure(reply: &Reply) -> Error {
    let complaint = one_line(&reply.complaint);
    Error::io(format!("git failed ({}): {complaint}", reply.status))
}

/// Git's messages quote names that a command may have chosen, and are bound for a terminal.
pub(super) fn one_line(complaint: &str) -> String {
    let mut line = String::new();
    for letter in complaint.trim().chars() {
        match letter {
            '\n' => line += "; ",
            '\'' | '"' | '\\' => line.push(letter),
            _ => line.extend(letter.escape_debug()),
        }
    }
    line
}
