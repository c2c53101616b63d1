//! A run's hold on its stage: it makes the stage or resumes it, and notes what the run changed.

use super::folder::{DESCRIPTION, Description, FORMAT, LOCK, Lock, StageFolder, UPPER, WORK};
use super::git::{self, RunInside};
use super::record::refuse_if_interrupted;
use super::scan::{Scan, Sides};
use super::tree::{OWNERS_RIGHTS, shown};
use crate::call::Call;
use crate::error::{Context, Error, Result};
use crate::plan::PlannedStage;
use crate::private_folder;
use crate::sys::{self, rights};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};

/// The draft of `stage.json`. It is made first and renamed last, so it marks half a stage as ours.
const UNFINISHED: &str = "stage.new";

/// While this exists, nothing else changes the stage.
pub(crate) struct StageRun {
    folder: StageFolder,
    workspace: PathBuf,
    lock: Lock,
    /// Where commands find the git folder with their `HEAD`, if the stage has a copy.
    git_folder: Option<PathBuf>,
    /// Where commands will not see the owner's latest edits. See [`Scan::outdated`].
    outdated: Vec<PathBuf>,
    /// What to go back to if no sandbox starts on it.
    fallback: Fallback,
}

/// What was at the stage's place before this run.
#[derive(Clone, Copy, PartialEq)]
enum Fallback {
    Nothing,
    EmptyFolder,
    Stage,
}

impl StageRun {
    /// Gets the stage ready to be mounted, and gives the plan its share of the lock.
    pub(crate) fn begin(planned: &mut PlannedStage, hidden: &BTreeSet<PathBuf>) -> Result<Self> {
        let mut run = Self::take(&planned.folder, &planned.workspace)?;
        if run.fallback != Fallback::Stage {
            let step = format!("cannot make the stage {}", shown(run.folder.path()));
            run.create().context(step)?;
        }

        refuse_other_workspace(&run.folder, &run.workspace)?;
        refuse_if_interrupted(&run.folder, &run.lock)?;

        // The last run may have been killed before its own scan.
        if run.fallback == Fallback::Stage {
            run.outdated = run.note_changes()?.outdated;
        }
        run.folder.mark_start(&run.lock)?;

        run.note_write_paths(&planned.write)?;
        if let Some(copy) = &mut planned.git
            && git::prepare(&run.folder, copy, hidden, &run.lock)?
        {
            run.git_folder = Some(copy.own.clone());
        }

        // It holds nothing between runs, so a copy of the stage may well lack it.
        private_folder::make(&run.folder.join(WORK))?;

        planned.lock = Some(run.lock.share()?);
        Ok(run)
    }

    /// The sandbox is in use, so a new stage is to stay.
    pub(crate) fn keep(&mut self) {
        self.fallback = Fallback::Stage;
    }

    /// Why the owner may rather want a new stage.
    pub(crate) fn warnings(&self) -> impl Iterator<Item = String> {
        self.warning_of_commits()
            .into_iter()
            .chain(self.warning_of_edits())
    }

    fn warning_of_edits(&self) -> Option<String> {
        let (first, others) = self.outdated.split_first()?;
        let paths = match others.len() {
            0 => shown(first),
            count => format!("{} and {count} more", shown(first)),
        };

        Some(format!(
            "this stage keeps an older state of {paths}, so commands miss your later edits, and \
             theirs would be conflicts; use a new stage"
        ))
    }

    /// The stage's git would take the owner's later commits for edits, and could revert them. It
    /// is only advice, so a git that fails does not stop the run.
    fn warning_of_commits(&self) -> Option<String> {
        let is_resumed_copy = self.fallback == Fallback::Stage && self.git_folder.is_some();
        let is_behind = is_resumed_copy && git::is_behind(&self.folder).unwrap_or(false);

        is_behind.then(|| {
            "your HEAD has moved since this stage was made, so its git takes your commits for \
             uncommitted edits; a `git checkout` or `git stash` inside would revert them, and \
             apply would see no conflict; use a new stage"
                .into()
        })
    }

    /// From now until they are packed, the stage may have commits that a fetch would miss.
    pub(crate) fn expect_commits(&self) -> Result<()> {
        match self.git_folder {
            Some(_) => git::mark_unpacked(&self.folder, &self.lock),
            None => Ok(()),
        }
    }

    /// Call it after the last call, while the sandbox still runs.
    pub(crate) fn pack_commits(&self, inside: RunInside, call: &Call) {
        if let Some(git_folder) = &self.git_folder {
            git::pack(&self.folder, git_folder, inside, call, &self.lock);
        }
    }

    /// Call it once all commands are dead, and the view is unmounted.
    pub(crate) fn end(self) -> Result<()> {
        self.note_changes().map(drop)
    }

    fn take(path: &Path, workspace: &Path) -> Result<Self> {
        let existed = path.exists();
        private_folder::make(path)?;
        let folder = StageFolder::at(path)?;

        // Before the lock, which is a file that we would leave there.
        if holds_a_stage(&folder)? {
            refuse_other_workspace(&folder, workspace)?;
        }
        let lock = folder.lock()?;

        // Another run may have made it while we waited.
        let fallback = if holds_a_stage(&folder)? {
            Fallback::Stage
        } else if existed {
            Fallback::EmptyFolder
        } else {
            Fallback::Nothing
        };
        Ok(Self {
            folder,
            workspace: workspace.into(),
            lock,
            git_folder: None,
            outdated: Vec::new(),
            fallback,
        })
    }

    /// It is a stage only once the last step is done. Until then the next run starts afresh.
    fn create(&self) -> Result<()> {
        let top = self.folder.path();
        File::create(self.folder.join(UNFINISHED))?;
        self.clear()?;

        // A folder may inherit another group, which does not exist in the sandbox.
        chown(top, None, Some(rights::gid()))?;
        fs::set_permissions(top, Permissions::from_mode(OWNERS_RIGHTS))?;

        private_folder::make(&self.folder.join(UPPER))?;
        self.give_top_the_workspaces_mode()?;
        self.folder.mark_start(&self.lock)?;

        let description = Description {
            v: FORMAT,
            workspace: self.workspace.clone(),
            base: None,
            commit: None,
            tips: Vec::new(),
            write: BTreeSet::new(),
        };
        self.folder.save_description(&description)
    }

    /// Removes all but the lock and the mark.
    fn clear(&self) -> io::Result<()> {
        for entry in fs::read_dir(self.folder.path())? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                sys::remove_tree(&entry.path())?;
            } else if entry.file_name() != LOCK && entry.file_name() != UNFINISHED {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    fn note_write_paths(&self, paths: &BTreeSet<PathBuf>) -> Result<()> {
        let mut description = self.folder.description()?;
        if description.write.is_superset(paths) {
            return Ok(());
        }

        description.write.extend(paths.iter().cloned());
        self.folder.save_description(&description)
    }

    fn note_changes(&self) -> Result<Scan> {
        self.give_top_the_workspaces_mode()?;
        let sides = Sides::open(&self.folder, &self.workspace)?;

        let scan = Scan::new(&self.folder, &sides)?;
        scan.save(&self.folder, &self.lock)?;
        Ok(scan)
    }

    /// Commands see the mode of `upper` as the workspace's. It is never applied, and one that a
    /// command has set could keep us out.
    fn give_top_the_workspaces_mode(&self) -> Result<()> {
        let upper = self.folder.join(UPPER);
        let copy_mode = || fs::set_permissions(&upper, self.workspace.metadata()?.permissions());
        copy_mode().context(format_args!("cannot set the mode of {}", shown(&upper)))
    }

    /// Leaves the folder empty. If it stops half way, the next run still knows what is ours.
    fn unmake(&self) -> io::Result<()> {
        let mark = self.folder.join(UNFINISHED);
        if fs::rename(self.folder.join(DESCRIPTION), &mark).is_err() {
            let _ = File::create(&mark);
        }

        self.clear()?;
        let _ = fs::remove_file(mark);
        fs::remove_file(self.folder.join(LOCK))
    }
}

// A start that fails leaves no new stage behind. Its own error is the one to report.
impl Drop for StageRun {
    fn drop(&mut self) {
        match self.fallback {
            Fallback::Nothing => drop(self.folder.remove(&self.lock)),
            Fallback::EmptyFolder => drop(self.unmake()),
            Fallback::Stage => {}
        }
    }
}

/// Otherwise the folder is free for one. It fails if the folder holds something that is not ours.
fn holds_a_stage(folder: &StageFolder) -> Result<bool> {
    let path = shown(folder.path());
    let names = names_in(folder.path()).context(format_args!("cannot read {path}"))?;
    let has = |wanted| names.iter().any(|name| name == wanted);

    // Asked for last, since the mark may be renamed while we list.
    if folder.join(DESCRIPTION).exists() {
        return Ok(true);
    }
    if has(LOCK) && (names.len() == 1 || has(UNFINISHED)) || names.is_empty() {
        return Ok(false);
    }

    let cause = format!("cannot make a \"stage\" in {path}: the folder holds something else");
    Err(Error::invalid(cause).help("choose a folder that is new or empty"))
}

fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    fs::read_dir(folder)?
        .map(|entry| Ok(entry?.file_name()))
        .collect()
}

fn refuse_other_workspace(folder: &StageFolder, workspace: &Path) -> Result<()> {
    let own = folder.description()?.workspace;
    if own == workspace {
        return Ok(());
    }

    let cause = format!(
        "the stage {} belongs to another workspace, {}",
        shown(folder.path()),
        shown(&own)
    );
    let help = if workspace.starts_with(&own) {
        "you are in a folder of that workspace; `cd` to its top, or name that with --workspace"
    } else {
        "choose another name; all your projects share one set of stage names"
    };
    Err(Error::invalid(cause).help(help))
}
