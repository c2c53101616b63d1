//! What the command asks of a stage, to advise its owner.

use super::git::{self, CommitId};
use super::handle::Stage;
use super::record::UndoRecord;
use crate::error::Result;

/// How many applies can be undone.
pub(crate) struct UndoCounts {
    pub(crate) all: usize,
    /// Those that overwrote a conflict. They may hold the only copy of the owner's version.
    pub(crate) forced: usize,
}

impl Stage {
    /// The stage's `HEAD` as the latest run that ended left it, if it has moved.
    pub(crate) fn commit(&self) -> Result<Option<String>> {
        let commit = CommitId::stored(self.folder.description()?.commit)?;
        Ok(commit.map(String::from))
    }

    /// Fails, as a fetch would, if the latest run has not packed its commits.
    pub(crate) fn check_packed(&self) -> Result<()> {
        git::refuse_if_unpacked(&self.folder)
    }

    /// Whether a `git reset` to the fetched commit would keep all that the owner's branch has.
    pub(crate) fn can_be_adopted(&self) -> Result<bool> {
        let description = self.folder.description()?;
        match CommitId::stored(description.commit.clone())? {
            Some(commit) => git::is_head_within(&description, &commit),
            None => Ok(false),
        }
    }

    /// Whether its `HEAD` has moved to a commit that the workspace's repository does not keep.
    pub(crate) fn has_unfetched_commits(&self) -> Result<bool> {
        let description = self.folder.description()?;
        match CommitId::stored(description.commit.clone())? {
            Some(commit) => Ok(!git::is_fetched(&description, &commit)?),
            None => Ok(false),
        }
    }

    /// Whether it has commits that no fetch brings back: on another branch, or in a stash.
    pub(crate) fn has_commits_beside_head(&self) -> Result<bool> {
        git::lacks_a_tip(&self.folder.description()?)
    }

    pub(crate) fn undo_counts(&self) -> Result<UndoCounts> {
        let mut counts = UndoCounts { all: 0, forced: 0 };
        for record in UndoRecord::all(&self.folder)? {
            counts.all += 1;
            counts.forced += usize::from(record?.steps.iter().any(|step| step.forced));
        }
        Ok(counts)
    }
}
