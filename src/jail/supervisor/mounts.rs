//! The mounts that a [`View`] shows: copying each from the host, and putting it into the new root.

use super::kept_home::Store;
use super::overlay::Writes;
use super::stage;
use super::ways::{Kind, Ways};
use crate::error::{Context, Result};
use crate::plan::{KeptHome, Mount, Plan, PlannedGit, PlannedStage, ShownCgroup, View};
use crate::sys::fd;
use crate::sys::mount::{self, Tree};
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

/// The only devices of the host's that commands get.
const DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];
const OWNER_ONLY: u32 = 0o700;
/// Without `volatile`, the end of the run would wait until the whole of `upper`'s disk is synced.
const CACHE_OPTIONS: &str = "userxattr,volatile";

/// A mount that is ready to be put into the new root.
pub(super) struct Pending<'a> {
    path: &'a Path,
    kind: Mount,
    is_folder: bool,
    /// The host's files. A private folder has none.
    tree: Option<Tree>,
    /// Whether it is the kept home.
    is_kept: bool,
    /// For a cache whose writes are kept with the home.
    kept_writes: Option<Writes>,
    /// For a workspace whose writes go to a stage.
    stage: Option<Writes>,
    /// Whether it is a cache that goes onto a folder of the kept home.
    covers_kept_files: bool,
}

/// Call it in the sandbox's mount namespace, while the host's files are still in view.
pub(super) fn copy_all<'a>(view: &'a View, plan: &'a Plan) -> Result<Vec<Pending<'a>>> {
    let mut mounts = copy_from_host(view)?;
    mounts.extend(copy_cgroups(&view.cgroups));
    if let Some(kept) = &plan.kept_home {
        use_kept_home(kept, view, &mut mounts)?;
    }
    if let Some(stage) = &plan.stage {
        use_stage(stage, &mut mounts)?;
        use_git_copy(stage, &mut mounts)?;
    }
    Ok(mounts)
}

fn copy_from_host(view: &View) -> Result<Vec<Pending<'_>>> {
    let mut mounts = Vec::new();
    for device in DEVICES.map(Path::new) {
        // A device can be written through a read-only mount. Its mode and owner cannot.
        if device.exists() {
            mounts.push(copy_one(device, Mount::Read)?);
        }
    }
    for mount in &view.mounts {
        mounts.push(copy_one(&mount.path, mount.kind)?);
    }
    Ok(mounts)
}

/// Each goes to the top of its hierarchy, as in a container, since that is where the JVM looks.
/// Commands can do without them, so what fails here is left out.
fn copy_cgroups(cgroups: &[ShownCgroup]) -> Vec<Pending<'_>> {
    // In the new namespace, `/proc/self/cgroup` too says that they are the top.
    if cgroups.is_empty() || mount::unshare(mount::CLONE_NEWCGROUP).is_err() {
        return Vec::new();
    }

    let mut mounts = Vec::new();
    for ShownCgroup { own, place: path } in cgroups {
        if let Ok(copy) = copy_one(own, Mount::Read) {
            mounts.push(Pending { path, ..copy });
        }
    }
    mounts
}

fn copy_one(path: &Path, kind: Mount) -> Result<Pending<'_>> {
    let copied = match kind {
        Mount::Private => Ok(None),
        Mount::Read | Mount::Cache => Tree::copy_read_only(path).map(Some),
        Mount::Write => Tree::copy(path).map(Some),
    };
    let tree = copied.context(format_args!("cannot mount {}", path.display()))?;
    let is_folder = kind == Mount::Private || path.is_dir();

    Ok(Pending {
        path,
        kind,
        is_folder,
        tree,
        is_kept: false,
        kept_writes: None,
        stage: None,
        covers_kept_files: false,
    })
}

/// Puts the store's folders in the place of temporary space, for the home and the caches.
fn use_kept_home(kept: &KeptHome, view: &View, mounts: &mut [Pending]) -> Result<()> {
    let store = Store::open(kept)?;
    let has_caches = store.claim_caches();

    for pending in mounts {
        if pending.kind == Mount::Private && pending.path == kept.path {
            let home = Tree::copy_of(&store.home).context("cannot mount the kept home")?;
            pending.tree = Some(home);
            pending.is_kept = true;
        } else if pending.kind == Mount::Cache && has_caches {
            pending.kept_writes = store.overlay_folders(pending.path).ok();
            let holder = mount_around(pending.path, view);
            pending.covers_kept_files = holder.is_some_and(|(path, _)| path == kept.path);
        }
    }
    Ok(())
}

/// Makes the workspace's own mount read-only, to lie beneath the stage.
fn use_stage(stage: &PlannedStage, mounts: &mut [Pending]) -> Result<()> {
    for pending in mounts {
        if pending.path == stage.workspace {
            *pending = copy_one(pending.path, Mount::Read)?;
            pending.stage = Some(stage::open(stage)?);
        }
    }
    Ok(())
}

/// Puts the stage's copy in the place of the git folder, and adds the stores that it borrows from.
fn use_git_copy<'a>(stage: &'a PlannedStage, mounts: &mut Vec<Pending<'a>>) -> Result<()> {
    let Some(git) = &stage.git else {
        return Ok(());
    };

    for pending in mounts.iter_mut().filter(|it| it.path == git.path) {
        let copy = Tree::copy(&stage.folder.join(PlannedGit::COPY));
        pending.tree = Some(copy.context("cannot mount the stage's git folder")?);
    }

    let host_root = fd::locate(Path::new("/"))?;
    for store in &git.stores {
        // An unstaged run's commands may have put a link on the way since.
        let copy = || {
            let found = fd::find(&host_root, &store.path)?.ok_or(io::ErrorKind::NotFound)?;
            Tree::copy_of(&found)?.read_only()
        };
        let tree = copy().context(format_args!("cannot mount {:?}", store.path))?;
        mounts.push(Pending {
            kind: Mount::Read,
            tree: Some(tree),
            ..copy_one(&store.place, Mount::Private)?
        });
    }
    Ok(())
}

/// `space` is the temporary space, in which each mount may have a folder.
pub(super) fn place_all(
    mounts: Vec<Pending>,
    view: &View,
    root: &File,
    space: &Path,
) -> Result<()> {
    let mut ways = Ways::default();
    for (index, pending) in mounts.into_iter().enumerate() {
        let path = pending.path;
        let own_space = space.join(index.to_string());
        let what = pending.stage.as_ref().map_or("", |_| "the stage over ");
        let is_private = pending.kind == Mount::Private && !pending.is_kept;
        let mut placed = place(pending, &own_space, root, &mut ways);

        // A cache that stays read-only has no room for a new private folder, which is to keep
        // something of the host's from view. So the whole cache gives way to a private folder.
        if placed.is_err()
            && is_private
            && let Some((cache, Mount::Cache)) = mount_around(path, view)
        {
            let whole = copy_one(cache, Mount::Private)?;
            placed = place(whole, &own_space, root, &mut ways);
        }
        placed.context(format_args!("cannot mount {what}{}", path.display()))?;
    }
    Ok(())
}

/// The mount that holds this one.
fn mount_around<'a>(path: &Path, view: &'a View) -> Option<(&'a Path, Mount)> {
    let mut outermost_first = view.mounts.iter();
    let holder = outermost_first.rfind(|it| it.path != path && path.starts_with(&it.path))?;
    Some((&holder.path, holder.kind))
}

/// Puts one mount into the new root. `own_space` is its folder in the temporary space, if needed.
fn place(pending: Pending, own_space: &Path, root: &File, ways: &mut Ways) -> io::Result<()> {
    let kind = if pending.is_folder {
        Kind::Folder
    } else {
        Kind::File
    };
    let at = ways.make(root, pending.path, kind)?;

    let tree = match pending.tree {
        Some(tree) => tree,
        None => {
            DirBuilder::new().mode(OWNER_ONLY).create(own_space)?;
            Tree::copy(own_space)?
        }
    };
    let placed = tree.attach_onto_and_keep(&at)?;

    if let Some(writes) = &pending.stage {
        stage::mount_over(&placed, writes)?;
        return stage::confirm(&ways.make(root, pending.path, kind)?);
    }
    if pending.is_kept {
        ways.mend_in(&placed)?;
    }

    // Runs from before the owner had this cache have put their downloads into the home itself.
    let covered = pending.covers_kept_files.then_some(&at);
    if let Some(writes) = &pending.kept_writes
        && writes.cover(&placed, covered, CACHE_OPTIONS).is_ok()
    {
        return ways.mend_in(&ways.make(root, pending.path, kind)?);
    }
    if pending.kind == Mount::Cache {
        // Where overlayfs is not to be had, the cache stays read-only.
        let _ = temporary_writes(own_space)?.cover(&placed, None, CACHE_OPTIONS);
    }
    Ok(())
}

fn temporary_writes(own_space: &Path) -> io::Result<Writes> {
    let make = |name| {
        let folder = own_space.join(name);
        fs::create_dir_all(&folder)?;
        fd::locate(&folder)
    };
    Ok(Writes {
        upper: make("upper")?,
        work: make("work")?,
    })
}
