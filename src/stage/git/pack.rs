//! Has commands' git pack the stage's commits as a run closes.
//!
//! That git obeys whatever commands have left for it. So it runs in the sandbox, and what it prints
//! is bounded and believed in nothing.

use super::commit_id::CommitId;
use crate::call::Call;
use crate::error::{Context, Error, Result};
use crate::shell::quote;
use crate::stage::folder::{Lock, StageFolder};
use crate::stage::tree::shown;
use crate::sys::fd;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// The commits between the stage's first `HEAD` and its latest.
pub(super) const PACK: &str = "commits.pack";
/// It is there from a run's start until its commits are packed. If that failed, it holds the cause.
pub(super) const UNPACKED: &str = "unpacked";

const DRAFT: &str = "commits.new";
const MAX_PACK_BYTES: u64 = 4 << 30;
const MAX_TEXT_BYTES: u64 = 1024;
/// Enough for some 25,000 branches.
const MAX_TIPS_BYTES: u64 = 1 << 20;
/// The exit code of a shell that finds no such program.
const NOT_FOUND: i32 = 127;

/// Runs a shell line in the sandbox, with its stdout and stderr, and returns its exit code.
pub(crate) type RunInside<'a> =
    &'a dyn Fn(&str, &Call, &mut dyn Write, &mut dyn Write) -> Result<i32>;

/// Call it before a command can commit.
pub(in crate::stage) fn mark_unpacked(folder: &StageFolder, _: &Lock) -> Result<()> {
    let path = folder.join(UNPACKED);
    fs::write(&path, "").context(format_args!("cannot write {}", shown(&path)))
}

/// A failure loses nothing, and matters only to a fetch. So it is left in the stage, to be reported.
pub(in crate::stage) fn pack(
    folder: &StageFolder,
    git_folder: &Path,
    inside: RunInside,
    call: &Call,
    _: &Lock,
) {
    let git_folder = quote(&git_folder.to_string_lossy());
    let git = CommandsGit {
        words: format!("git --no-replace-objects --git-dir {git_folder}"),
        inside,
        call,
    };

    let mark = folder.join(UNPACKED);
    let _ = match try_pack(folder, &git) {
        Ok(()) => fs::remove_file(mark),
        Err(error) => {
            let _ = fs::remove_file(folder.join(DRAFT));
            fs::write(mark, error.to_string())
        }
    };

    // It serves only to warn the owner.
    let _ = note_tips(folder, &git);
}

/// Notes the branches and the stash that the pack leaves out.
fn note_tips(folder: &StageFolder, git: &CommandsGit) -> Result<()> {
    let line = format!(
        "{} for-each-ref --no-merged HEAD --format '%(objectname)' refs/heads refs/stash",
        git.words
    );
    let mut answer = Bounded::new(Vec::new(), MAX_TIPS_BYTES);
    let (code, complaint) = git.run(&line, &mut answer)?;
    if code != 0 {
        return Err(failure(code, &complaint));
    }

    let lines = answer.kept.split_inclusive(|&byte| byte == b'\n');
    let tips: Vec<_> = lines
        .flat_map(CommitId::printed)
        .map(String::from)
        .collect();

    let mut description = folder.description()?;
    if description.tips == tips {
        return Ok(());
    }
    description.tips = tips;
    folder.save_description(&description)
}

fn try_pack(folder: &StageFolder, git: &CommandsGit) -> Result<()> {
    let mut description = folder.description()?;
    let base = CommitId::stored(description.base.clone())?;
    let head = head(git).context("cannot read its HEAD")?;
    let moved = head.filter(|head| Some(head) != base.as_ref());

    let pack = folder.join(PACK);
    let commit = moved.clone().map(String::from);
    if commit == description.commit && pack.exists() == commit.is_some() {
        return Ok(());
    }

    let draft = folder.join(DRAFT);
    if let Some(head) = &moved {
        write_pack(git, head, base.as_ref(), &File::create(&draft)?)?;
    }

    // In this order, a pack is never found beside the id of another.
    match fs::remove_file(&pack) {
        Err(error) if !fd::means_absent(&error) => return Err(error.into()),
        _ => {}
    }
    description.commit = commit;
    folder.save_description(&description)?;
    if moved.is_some() {
        fs::rename(draft, pack)?;
    }
    Ok(())
}

/// It is `None` on a branch without commits, and where commands have no git.
fn head(git: &CommandsGit) -> Result<Option<CommitId>> {
    let line = format!("{} rev-parse --verify --quiet HEAD", git.words);
    let mut answer = Bounded::new(Vec::new(), MAX_TEXT_BYTES);

    match git.run(&line, &mut answer)? {
        (0, _) => CommitId::printed(&answer.kept).map(Some),
        (1 | NOT_FOUND, _) => Ok(None),
        (code, complaint) => Err(failure(code, &complaint)),
    }
}

fn write_pack(
    git: &CommandsGit,
    head: &CommitId,
    base: Option<&CommitId>,
    draft: &File,
) -> Result<()> {
    let mut range = String::from(head.as_str());
    if let Some(base) = base {
        range += &format!(" '^{}'", base.as_str());
    }
    let line = format!(
        "printf '%s\\n' {range} | {} pack-objects --revs --stdout --delta-base-offset -q",
        git.words
    );

    let mut pack = Bounded::new(draft, MAX_PACK_BYTES);
    let (code, complaint) = git.run(&line, &mut pack)?;
    if let Some(error) = pack.failure {
        return Err(error).context("cannot write the pack");
    }
    if code != 0 {
        return Err(failure(code, &complaint));
    }
    Ok(draft.sync_all()?)
}

struct CommandsGit<'a> {
    /// How a shell line starts it.
    words: String,
    inside: RunInside<'a>,
    /// One clock for all its lines.
    call: &'a Call,
}

impl CommandsGit<'_> {
    /// Returns the exit code, and the start of stderr.
    fn run(&self, line: &str, stdout: &mut dyn Write) -> Result<(i32, String)> {
        let mut stderr = Bounded::new(Vec::new(), MAX_TEXT_BYTES);
        let code = (self.inside)(line, self.call, stdout, &mut stderr)?;
        Ok((code, String::from_utf8_lossy(&stderr.kept).into()))
    }
}

fn failure(code: i32, complaint: &str) -> Error {
    Error::io(format!("git exited with {code}: {complaint}"))
}

/// Keeps what fits, and drops the rest.
struct Bounded<W> {
    kept: W,
    most_bytes: u64,
    bytes: u64,
    /// Why something was dropped.
    failure: Option<io::Error>,
}

impl<W> Bounded<W> {
    fn new(kept: W, most_bytes: u64) -> Self {
        Self {
            kept,
            most_bytes,
            bytes: 0,
            failure: None,
        }
    }
}

impl<W: Write> Write for Bounded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.failure.is_some() {
            return Ok(bytes.len());
        }

        let fitting = (self.most_bytes - self.bytes).min(bytes.len() as u64);
        self.bytes += fitting;
        self.failure = self.kept.write_all(&bytes[..fitting as usize]).err();

        if fitting < bytes.len() as u64 {
            let cause = format!("it has more than {} bytes", self.most_bytes);
            self.failure.get_or_insert(io::Error::other(cause));
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
