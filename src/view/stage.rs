//! Plans a stage in the workspace's place, or refuses what could not keep a stage's promises.

use super::git::{Discovery, Repository};
use super::machine::Machine;
use super::mountinfo::all_places;
use super::mounts::MountTable;
use super::options::Options;
use super::path::ResolvedPath;
use super::stores::Store;
use crate::error::{Context, Error, Result};
use crate::plan::{Mount, Placeholder, Plan, PlannedStage};
use crate::sys::fd;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::mem::take;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const ANOTHER_PLACE: &str = "keep stages elsewhere, such as by setting XDG_STATE_HOME";

/// Call it once `mounts` has all that the owner named.
pub(super) fn plan(
    asked: &Options,
    machine: &Machine,
    mounts: &MountTable,
) -> Result<Option<PlannedStage>> {
    let Some(named) = &asked.stage else {
        return Ok(None);
    };
    let workspace = mounts.workspace();

    refuse_read_only(asked, mounts)?;
    refuse_writes_past_the_stage(asked, workspace)?;
    refuse_mounts_below(workspace, machine)?;
    refuse_others_workspace(workspace, machine)?;

    let step = format!("cannot keep a \"stage\" in {}", named.display());
    let folder = ResolvedPath::of(named).context(&step)?.end;
    refuse_exposed(named, &folder, machine, mounts).context(&step)?;
    refuse_unfit_file_system(&folder).context(&step)?;

    let shown = mounts.shown().keys();
    let write = shown.filter(|path| mounts.is_writable(path) && *path != workspace);
    Ok(Some(PlannedStage {
        workspace: workspace.into(),
        folder,
        lock: None,
        git: None,
        write: write.cloned().collect(),
    }))
}

/// Gives the stage a copy of the git folder, if commands could otherwise see the real one. Call it
/// while `mounts` has only what the owner named.
pub(super) fn plan_git(
    git: &mut Discovery,
    mounts: &mut MountTable,
    plan: &mut Plan,
) -> Result<()> {
    let Some(stage) = &mut plan.stage else {
        return Ok(());
    };
    let Some(planned) = git.folder_to_copy(&stage.workspace) else {
        return Ok(());
    };
    let folder = &planned.path;
    if !mounts.is_shown(folder) || mounts.is_in_a_kept_home(folder) {
        return Ok(());
    }

    // Its mount would lie on top of the copy, and its writes would reach the real repository.
    for (path, &mount) in mounts.shown() {
        let is_staged = path == folder || *path == stage.workspace;
        if mount == Mount::Write && path.starts_with(folder) && !is_staged {
            let path = path.display();
            let cause = format!("the \"write\" path {path}, which lies in the git folder");
            return Err(refusal(cause).help("leave it out"));
        }
    }

    if !folder.starts_with(&stage.workspace) {
        mounts.insert(folder.clone(), Mount::Write);
    }
    stage.git = Some(planned);
    Ok(())
}

fn refusal(with: impl std::fmt::Display) -> Error {
    Error::invalid(format!("\"stage\" cannot be used with {with}"))
}

fn refuse_read_only(asked: &Options, mounts: &MountTable) -> Result<()> {
    if mounts.is_writable(mounts.workspace()) {
        return Ok(());
    }

    let cause = if asked.read_only {
        "\"readOnly\""
    } else {
        "the workspace as a \"read\" path"
    };
    Err(refusal(cause).help("leave out one of the two"))
}

/// Such a path would be mounted on top of the stage, and its writes would reach the workspace.
fn refuse_writes_past_the_stage(asked: &Options, workspace: &Path) -> Result<()> {
    for path in asked.write.iter().chain(&asked.home) {
        if ResolvedPath::of(path)?.end.starts_with(workspace) {
            let path = path.display();
            let cause = format!("the \"write\" path {path}, which lies in the workspace");
            return Err(refusal(cause).help("leave it out, or name a folder elsewhere"));
        }
    }
    Ok(())
}

/// An overlay shows one file system. The stage would have what the mount covers, and an apply would
/// write to the mount.
fn refuse_mounts_below(workspace: &Path, machine: &Machine) -> Result<()> {
    let file = machine.system_path("/proc/self/mountinfo");
    let table = fs::read(&file).context(format_args!("cannot read {}", file.display()))?;

    match all_places(&table).find(|place| place.starts_with(workspace) && place != workspace) {
        Some(place) => Err(refusal(format_args!(
            "a mount below the workspace, at {place:?}"
        ))),
        None => Ok(()),
    }
}

/// Only our own user and group exist in the sandbox, and the kernel copies no other's file.
fn refuse_others_workspace(workspace: &Path, machine: &Machine) -> Result<()> {
    let found = workspace.metadata()?;
    let owner = if found.uid() != machine.uid {
        format!("another user ({})", found.uid())
    } else if found.gid() != machine.gid {
        format!("another group ({})", found.gid())
    } else {
        return Ok(());
    };

    let cause = format!(
        "the workspace {}, which belongs to {owner}",
        workspace.display()
    );
    Err(refusal(cause).help("run as its user and its group"))
}

/// Whoever writes a stage's folder decides what an apply writes, and where.
fn refuse_exposed(
    named: &Path,
    folder: &Path,
    machine: &Machine,
    mounts: &MountTable,
) -> Result<()> {
    // Among the named stages, a `write` path would open the others.
    let store = Store::Stages.resolved(machine);
    let whole = if folder.starts_with(&store) {
        &store
    } else {
        folder
    };

    if mounts.is_exposed(named) || mounts.is_partly_writable(whole) {
        return Err(Error::invalid("commands could write there").help(ANOTHER_PLACE));
    }
    Ok(())
}

fn refuse_unfit_file_system(folder: &Path) -> Result<()> {
    // The folder is made only once nothing is refused.
    let nearest = folder.ancestors().find(|above| above.is_dir());
    let nearest = File::open(nearest.unwrap_or(folder))?;

    if fd::is_on_overlayfs(&nearest)? {
        return Err(Error::invalid("it lies on overlayfs").help(ANOTHER_PLACE));
    }
    match fd::attribute(&nearest, c"user.overlay.opaque") {
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            Err(Error::invalid("its file system has no user attributes").help(ANOTHER_PLACE))
        }
        _ => Ok(()),
    }
}

/// Whether a row of the mount table is left to the stage. A mount of the real file would cover the
/// stage's version, and its guard makes that read-only anyway.
pub(super) fn covers(stage: &PlannedStage, path: &Path, mount: Mount) -> bool {
    mount == Mount::Read && path.starts_with(&stage.workspace)
}

/// Whether commands find the stage's files at this path, and not the host's.
pub(super) fn is_staged(stage: &PlannedStage, path: &Path) -> bool {
    let mut copied = stage.git.iter();
    path.starts_with(&stage.workspace) || copied.any(|git| path.starts_with(&git.path))
}

/// Through a `write` path, commands could move a step of the way aside, and put files of their own
/// where the owner looks for the real ones.
fn refuse_if_replaceable(stage: &PlannedStage, step: &Path, mounts: &MountTable) -> Result<()> {
    let is_mount_point = mounts.shown().contains_key(step);
    if !mounts.is_replaceable(step) || is_mount_point || is_staged(stage, step) {
        return Ok(());
    }

    let cause = format!(
        "a \"write\" path by which commands could replace {step:?}, \
         on the way to the workspace or to git's files"
    );
    Err(refusal(cause).help("name only the folders in it that they need"))
}

/// What the owner's git would run or obey, and commands can really write. What they write in the
/// stage needs no guard: it is withheld from every apply.
pub(super) fn repository_outside(
    stage: &PlannedStage,
    git: Discovery,
    mounts: &MountTable,
) -> Result<Repository> {
    let mut rows = mounts.shown().iter();
    if !rows.any(|(path, &mount)| mount == Mount::Write && !is_staged(stage, path)) {
        return Ok(Repository::default());
    }

    let to_git_folder = stage.git.iter().flat_map(|copied| copied.path.ancestors());
    for step in stage.workspace.ancestors().chain(to_git_folder) {
        refuse_if_replaceable(stage, step, mounts)?;
    }

    let mut repository = git.finish(mounts)?;
    for path in take(&mut repository.frozen) {
        repository.frozen.extend(to_guard(stage, path, mounts)?);
    }
    for wanted in take(&mut repository.placeholders) {
        if let Some(path) = to_guard(stage, wanted.path, mounts)? {
            repository.placeholders.push(Placeholder { path, ..wanted });
        }
    }
    Ok(repository)
}

/// The path at which to guard something that the owner's programs use, unless it lies in the stage.
pub(super) fn to_guard(
    stage: &PlannedStage,
    path: PathBuf,
    mounts: &MountTable,
) -> Result<Option<PathBuf>> {
    // Its guard says what is wrong with it.
    let Ok(resolved) = ResolvedPath::of(&path) else {
        return Ok(Some(path));
    };
    if !resolved.steps.iter().any(|step| is_staged(stage, step)) {
        return Ok(Some(path));
    }

    // A link in the stage is not the one that git follows, so a guard cannot go by this way, nor
    // pin it. The guard at its end pins only the way to that.
    let is_guarded = !is_staged(stage, &resolved.end);
    let is_pinned = |step: &Path| is_guarded && resolved.end.starts_with(step);
    for step in resolved.steps.iter().filter(|step| !is_pinned(step)) {
        refuse_if_replaceable(stage, step, mounts)?;
    }
    Ok(is_guarded.then_some(resolved.end))
}
