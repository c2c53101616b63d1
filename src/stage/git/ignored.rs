//! Asks the workspace's git which paths it ignores.

use super::program::{Git, failure};
use crate::error::{Context, Error, Result};
use crate::stage::folder::Description;
use crate::stage::tree::parent_of;
use crate::sys::fd;
use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;

/// With the index, git dies on a path in a submodule, and searches the index once for each path.
const CHECK_IGNORE: [&str; 6] = [
    "check-ignore",
    "--no-index",
    "--verbose",
    "--non-matching",
    "-z",
    "--stdin",
];
/// With `--ignored`, git would leave out the files of submodules.
const LIST_TRACKED: [&str; 6] = [
    "--literal-pathspecs",
    "ls-files",
    "--cached",
    "--recurse-submodules",
    "-z",
    "--",
];
/// How git says that there is no checkout here or above.
const NO_CHECKOUT: [&str; 2] = [
    "fatal: not a git repository (or any",
    "fatal: this operation must be run in a work tree",
];
/// Git tries each of these on each tracked file, so past this many it is quicker to list all.
const MAX_PATHSPECS: usize = 16;

/// A path from the workspace's top, which need not exist.
#[derive(Clone, Copy)]
pub(in crate::stage) struct Candidate<'a> {
    pub(in crate::stage) path: &'a Path,
    pub(in crate::stage) is_folder: bool,
}

/// The pattern that decides about a path.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Kept,
    Ignored,
    /// By a pattern that ends in a slash, for the path itself or for a folder above it.
    IgnoredAsFolder,
}

/// For each candidate, whether it is untracked and the workspace's git ignores it.
pub(in crate::stage) fn are_ignored(
    stage: &Description,
    candidates: &[Candidate],
) -> Result<Vec<bool>> {
    let Some(git) = Git::find(stage) else {
        return Ok(vec![false; candidates.len()]);
    };

    let ask = || -> Result<_> {
        let mut answers = match_patterns(&git, &stage.workspace, candidates)?;
        spare_tracked(&git, candidates, &mut answers)?;
        Ok(answers)
    };
    ask().context("cannot learn what the workspace's git ignores")
}

fn match_patterns(git: &Git, workspace: &Path, candidates: &[Candidate]) -> Result<Vec<bool>> {
    let verdicts = judge(git, workspace, candidates)?;
    let mut answers: Vec<_> = verdicts.iter().map(|&one| one != Verdict::Kept).collect();

    // Git takes a path for a folder if it is one in the workspace. So a file that replaces one is
    // ignored by a pattern for folders only if the folder above it is.
    let mut replacements = Vec::new();
    let mut parents = Vec::new();
    for (index, (candidate, verdict)) in candidates.iter().zip(verdicts).enumerate() {
        if verdict == Verdict::IgnoredAsFolder
            && !candidate.is_folder
            && workspace.join(candidate.path).is_dir()
        {
            replacements.push(index);
            parents.push(Candidate {
                path: parent_of(candidate.path),
                is_folder: true,
            });
        }
    }

    let verdicts = judge(git, workspace, &parents)?;
    for (index, verdict) in replacements.into_iter().zip(verdicts) {
        answers[index] = verdict != Verdict::Kept;
    }
    Ok(answers)
}

fn judge(git: &Git, workspace: &Path, candidates: &[Candidate]) -> Result<Vec<Verdict>> {
    let mut verdicts = vec![Verdict::Kept; candidates.len()];
    let asked = askable(workspace, candidates);
    if asked.is_empty() {
        return Ok(verdicts);
    }

    let question = question(asked.iter().map(|&index| candidates[index]))?;
    let reply = git.ask(&CHECK_IGNORE, question)?;
    let says = |words: &&str| reply.complaint.lines().any(|line| line.starts_with(words));
    match reply.status.code() {
        Some(0 | 1) => {}
        _ if NO_CHECKOUT.iter().any(says) => return Ok(verdicts),
        _ => return Err(failure(&reply)),
    }

    // Each path gets four fields: a file, a line in it, the pattern there, and the path.
    let fields = reply.answer.split(|&byte| byte == 0);
    let mut patterns = fields.skip(2).step_by(4);
    for index in asked {
        verdicts[index] = match patterns.next() {
            None => return Err(Error::io("git did not answer for every path")),
            Some([] | [b'!', ..]) => Verdict::Kept,
            Some([.., b'/']) => Verdict::IgnoredAsFolder,
            Some(_) => Verdict::Ignored,
        };
    }
    Ok(verdicts)
}

/// The indices of the candidates on which git does not die, as it does on what is below a link.
fn askable(workspace: &Path, candidates: &[Candidate]) -> Vec<usize> {
    let mut known = HashMap::new();
    let mut indices = Vec::new();

    for (index, &Candidate { path, is_folder }) in candidates.iter().enumerate() {
        let folder = if is_folder { path } else { parent_of(path) };
        if !path.as_os_str().is_empty() && !has_link(workspace, folder, &mut known) {
            indices.push(index);
        }
    }
    indices
}

/// Whether the folder or one above it is a link. Each is looked at once, however deep the tree.
fn has_link<'a>(workspace: &Path, folder: &'a Path, known: &mut HashMap<&'a Path, bool>) -> bool {
    let is_new = |step: &&Path| !known.contains_key(step);
    let new_steps: Vec<_> = folder.ancestors().take_while(is_new).collect();

    let nearest_known = folder.ancestors().nth(new_steps.len());
    let mut answer = nearest_known.is_some_and(|step| known.get(step) == Some(&true));
    for step in new_steps.into_iter().rev() {
        answer = answer || workspace.join(step).is_symlink();
        known.insert(step, answer);
    }
    answer
}

fn question<'a>(candidates: impl Iterator<Item = Candidate<'a>>) -> Result<Stdio> {
    let mut text = Vec::new();
    for candidate in candidates {
        // Without this, a colon at the start would be read as magic.
        text.extend(b"./");
        text.extend(candidate.path.as_os_str().as_bytes());
        if candidate.is_folder {
            text.push(b'/');
        }
        text.push(0);
    }

    Ok(fd::memory_file(&text)?.into())
}

/// A tracked file is not ignored, whatever the patterns say.
fn spare_tracked(git: &Git, candidates: &[Candidate], answers: &mut [bool]) -> Result<()> {
    let matched = candidates.iter().zip(&*answers).filter(|(_, is)| **is);
    let tops: HashSet<&Path> = matched
        .filter_map(|(candidate, _)| candidate.path.iter().next())
        .map(Path::new)
        .collect();
    if tops.is_empty() {
        return Ok(());
    }

    let mut words = Vec::from(LIST_TRACKED.map(Path::new));
    if tops.len() <= MAX_PATHSPECS {
        words.extend(tops);
    }
    let list = git.run(&words, Stdio::null())?;

    let tracked: HashSet<&[u8]> = list.split(|&byte| byte == 0).collect();
    for (candidate, answer) in candidates.iter().zip(answers) {
        *answer &= !tracked.contains(candidate.path.as_os_str().as_bytes());
    }
    Ok(())
}
