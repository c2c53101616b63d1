//! The public handle on a stage.

use super::change::{Attempt, Change, sort_for_people};
use super::folder::StageFolder;
use super::listing::Listing;
use super::record::{is_interrupted, refuse_if_interrupted};
use super::scan::{Scan, Sides};
use super::selection::Selection;
use super::{apply, git, patch, undo};
use crate::error::{Error, Result};
use std::io::Write;
use std::path::{Path, PathBuf};

/// A copy-on-write view of a workspace, which holds an agent's changes until you apply them.
///
/// [`LocalSandboxBuilder::stage`](crate::LocalSandboxBuilder::stage) makes one, or resumes it.
///
/// ```no_run
/// use agent_socket::{ErrorKind, Host, LocalSandbox, Selection, Stage};
///
/// let sandbox = LocalSandbox::builder("project").stage("stages/fix").start()?;
/// let host = Host::builder().sandbox(sandbox).build()?;
/// host.shell("cargo fmt").output()?;
/// drop(host); // A stage is busy while its sandbox lives.
///
/// let stage = Stage::open("stages/fix")?;
/// for change in stage.changes(&Selection::new())? {
///     println!("{:?} {:?}", change.kind(), change.path());
/// }
///
/// match stage.apply(&Selection::new().path("src")) {
///     Ok(applied) => println!("{} applied", applied.len()),
///     Err(error) if error.kind() == ErrorKind::Conflict => eprintln!("{error}"),
///     Err(error) => return Err(error),
/// }
/// # Ok::<(), agent_socket::Error>(())
/// ```
#[derive(Debug)]
pub struct Stage {
    pub(super) folder: StageFolder,
    workspace: PathBuf,
}

/// What a [`Stage`] is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StageState {
    /// Nothing.
    Idle,
    /// A sandbox, an apply or an undo is using it.
    Busy,
    /// An apply or an undo stopped half way. Either of them recovers.
    Interrupted,
}

impl Stage {
    /// Opens the stage in this folder.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = StageFolder::at(folder.as_ref())?;
        let workspace = folder.description()?.workspace;
        Ok(Self { folder, workspace })
    }

    /// The workspace of which it is a view.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// What it is doing now.
    pub fn state(&self) -> Result<StageState, Error> {
        if self.folder.is_busy()? {
            return Ok(StageState::Busy);
        }
        if is_interrupted(&self.folder)? {
            return Ok(StageState::Interrupted);
        }
        Ok(StageState::Idle)
    }

    /// Where it differs from the workspace as that is now, sorted by path. This writes nothing,
    /// and works during a run.
    pub fn changes(&self, selection: &Selection) -> Result<Vec<Change>, Error> {
        Ok(self.listing(selection)?.changes)
    }

    /// Writes the selected changes as a patch that `git apply` takes. It has the files' exact
    /// bytes, so escape it before you print it.
    ///
    /// A patch has no withheld changes, no empty folders, and of the permissions only whether a
    /// file can be run. Files of more than 1 GiB in all are refused before anything is written.
    pub fn write_patch(&self, selection: &Selection, out: &mut impl Write) -> Result<(), Error> {
        self.write_patch_of(&self.listing(selection)?, out)
    }

    /// Copies the selected changes into the workspace, all or none, and returns them. One conflict
    /// refuses them all with [`ErrorKind::Conflict`](crate::ErrorKind::Conflict), unless the
    /// selection is [forced](Selection::force).
    pub fn apply(&self, selection: &Selection) -> Result<Vec<Change>, Error> {
        self.try_apply(selection)?.into_result()
    }

    /// Takes back the latest apply, whose changes are then pending again. It returns what that
    /// did to the workspace.
    ///
    /// If you have changed one of those paths since, it refuses with
    /// [`ErrorKind::Conflict`](crate::ErrorKind::Conflict). With `force` it overwrites your edit
    /// for good, and leaves a folder that holds something new.
    pub fn undo(&self, force: bool) -> Result<Vec<Change>, Error> {
        self.try_undo(force)?.into_result()
    }

    /// Brings the stage's commits into the workspace's repository, points `reference` at the
    /// newest, and returns its id. The reference lies below `refs/`, and is no branch.
    ///
    /// It fails with [`ErrorKind::Invalid`](crate::ErrorKind::Invalid) if there is nothing to
    /// fetch, or if the latest run was killed. The next run that ends makes up for that.
    pub fn fetch(&self, reference: &str) -> Result<String, Error> {
        let lock = self.folder.lock()?;
        git::fetch(&self.folder, reference, &lock)
    }

    /// Deletes the stage, with its undo records. The workspace stays as it is.
    pub fn discard(self) -> Result<(), Error> {
        Self::discard_at(self.folder.path())
    }

    /// Unlike `open`, it takes a stage whose `stage.json` is damaged.
    pub(crate) fn discard_at(folder: &Path) -> Result<()> {
        let folder = StageFolder::at(folder)?;
        // Before the lock, which is a file that we would leave in a folder that is not ours.
        folder.description_text()?;

        let lock = folder.lock()?;
        refuse_if_interrupted(&folder, &lock)?;
        folder.sweep_beside();
        folder.remove(&lock)
    }

    pub(crate) fn listing(&self, selection: &Selection) -> Result<Listing> {
        let scan = Scan::new(&self.folder, &self.sides()?)?;
        let mut listing = Listing::new(scan.changes, &self.folder.description()?, selection)?;
        sort_for_people(&mut listing.changes);
        Ok(listing)
    }

    pub(crate) fn write_patch_of(&self, listing: &Listing, out: &mut dyn Write) -> Result<()> {
        patch::write_patch(&self.sides()?, &listing.changes, out)
    }

    pub(crate) fn try_apply(&self, selection: &Selection) -> Result<Attempt> {
        let lock = self.folder.lock()?;
        apply::apply(&self.folder, &self.workspace, selection, &lock)
    }

    pub(crate) fn try_undo(&self, force: bool) -> Result<Attempt> {
        let lock = self.folder.lock()?;
        undo::undo(&self.folder, &self.sides()?.workspace, force, &lock)
    }

    pub(super) fn sides(&self) -> Result<Sides> {
        Sides::open(&self.folder, &self.workspace)
    }
}
