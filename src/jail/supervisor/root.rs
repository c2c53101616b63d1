//! Building the sandbox's root from a [`View`], and moving into it.

use super::kept_home::Store;
use super::stage::{self, Layers};
use super::ways::{Kind, Ways};
use crate::error::{Context, Error, Result};
use crate::jail::internal_dir::{FILE_MASK, FOLDER_MASK, INTERNAL_DIR, PINS, SPACE};
use crate::plan::{
    KeptHome, Mount, Plan, PlannedGit, PlannedStage, RESERVED_PIDS, ShownCgroup, View,
};
use crate::sys::fd::{self, path_through_proc};
use crate::sys::mount::{self, FileSystem, Tree};
use crate::sys::socket;
use std::fs::{self, DirBuilder, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, io};

/// The new root is built on a mount over this folder, which every machine has.
const BUILD_DIR: &str = "/dev";

/// The only devices of the host's that commands get.
const DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];
/// Each link that programs expect in `/dev`, with its target.
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];

const NO_ACCESS: u32 = 0o000;
const OWNER_ONLY: u32 = 0o700;

const PAGE_BYTES: u64 = 4096;
/// For the folders that we make in the temporary space ourselves.
const SPARE_INODES: u64 = 64;

const HIGHEST_PID_MAX: u64 = 1 << 22;

/// A mount that is ready to be put into the new root.
struct Pending<'a> {
    path: &'a Path,
    kind: Mount,
    is_folder: bool,
    /// The host's files. A private folder has none.
    tree: Option<Tree>,
    /// Whether it is the kept home.
    is_kept: bool,
    /// For a cache whose writes are kept with the home: the overlay's `upper` and `work`.
    kept_writes: Option<[File; 2]>,
    /// For a workspace whose writes go to a stage.
    stage: Option<Layers>,
    /// Whether it is a cache that goes onto a folder of the kept home.
    covers_kept_files: bool,
}

/// Moves this process into new namespaces, with a root that holds only what the view shows.
///
/// The steps marked as unsupported fail only for the machine's sake, and never for what is in the
/// workspace. So no command can push the next run down to a weaker tier.
pub(super) fn enter(view: &View, plan: &Plan) -> Result<()> {
    enter_namespaces(view).map_err(Error::into_unsupported)?;

    // Everything is copied first, because the new root is built over /dev.
    let mut mounts = copy_from_host(view)?;
    mounts.extend(copy_cgroups(&view.cgroups));
    if let Some(kept) = &plan.kept_home {
        use_kept_home(kept, view, &mut mounts)?;
    }
    if let Some(stage) = &plan.stage {
        use_stage(stage, &mut mounts)?;
        use_git_copy(stage, &mut mounts)?;
    }
    make_root(view).map_err(Error::into_unsupported)?;

    let root = fd::locate(Path::new("."))?;
    let mut ways = Ways::default();
    for (index, pending) in mounts.into_iter().enumerate() {
        let path = pending.path;
        let own_space = in_new_root(SPACE).join(index.to_string());
        let what = pending.stage.as_ref().map_or("", |_| "the stage over ");
        let is_private = pending.kind == Mount::Private && !pending.is_kept;
        let mut placed = place(pending, &own_space, &root, &mut ways);

        // A cache that stays read-only has no room for a new private folder, which is to keep
        // something of the host's from view. So the whole cache gives way to a private folder.
        if placed.is_err()
            && is_private
            && let Some((cache, Mount::Cache)) = mount_around(path, view)
        {
            let whole = copy_one(cache, Mount::Private)?;
            placed = place(whole, &own_space, &root, &mut ways);
        }
        placed.context(format_args!("cannot mount {what}{}", path.display()))?;
    }

    change_root()
        .context("cannot change the root")
        .map_err(Error::into_unsupported)?;
    if let Some(pids) = view.pids {
        limit_pids(pids).context("cannot limit processes")?;
    }
    Ok(())
}

/// The mount that holds this one.
fn mount_around<'a>(path: &Path, view: &'a View) -> Option<(&'a Path, Mount)> {
    let mut outermost_first = view.mounts.iter();
    let holder = outermost_first.rfind(|it| it.path != path && path.starts_with(&it.path))?;
    Some((&holder.path, holder.kind))
}

fn enter_namespaces(view: &View) -> Result<()> {
    let mut namespaces = mount::CLONE_NEWNS | mount::CLONE_NEWIPC | mount::CLONE_NEWUTS;
    if view.private_network {
        namespaces |= mount::CLONE_NEWNET;
    }
    mount::unshare(namespaces).context("cannot make namespaces")?;
    mount::make_private().context("cannot make the mounts private")?;

    // A trial. If the machine cannot do this, it must show here and not at a path of the owner's.
    Tree::copy_read_only(Path::new("/dev/null")).context("cannot make a read-only mount")?;

    if view.private_network {
        socket::raise_loopback().context("cannot bring up the loopback interface")?;
    }
    Ok(())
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
            pending.stage = Some(Layers::open(stage)?);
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

/// A path of the new root, which is the current folder until the root is changed.
fn in_new_root(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    let relative = path.strip_prefix("/").unwrap_or(path);
    Path::new(".").join(relative)
}

/// Makes the new root with what every sandbox has, and makes it the current folder.
fn make_root(view: &View) -> Result<()> {
    // The room is for the files that we make. Commands cannot write here.
    FileSystem::Tmpfs
        .mount(Path::new(BUILD_DIR), "mode=755,size=64m")
        .context("cannot mount the new root")?;
    env::set_current_dir(BUILD_DIR)?;
    make_internal_dir()?;

    mount_new(FileSystem::Tmpfs, SPACE, &space_options(view.private_bytes))?;
    // An instance of our own, so that the owner's terminals are not in it.
    let terminal_options = "newinstance,ptmxmode=0666,mode=0620";
    mount_new(FileSystem::Devpts, "/dev/pts", terminal_options)?;
    mount_new(FileSystem::Proc, "/proc", "")?;

    for (link, target) in DEVICE_LINKS {
        symlink(target, in_new_root(link))?;
    }
    Ok(())
}

fn make_internal_dir() -> io::Result<()> {
    for folder in [INTERNAL_DIR, FOLDER_MASK] {
        DirBuilder::new()
            .mode(NO_ACCESS)
            .create(in_new_root(folder))?;
    }

    let file_mask = File::create(in_new_root(FILE_MASK))?;
    file_mask.set_permissions(Permissions::from_mode(NO_ACCESS))?;

    fs::create_dir(in_new_root(PINS))
}

fn space_options(bytes: u64) -> String {
    // One inode for each page, since an empty file costs memory that `size` does not count.
    let inodes = bytes / PAGE_BYTES + SPARE_INODES;
    format!("size={bytes},nr_inodes={inodes}")
}

fn mount_new(file_system: FileSystem, path: &str, options: &str) -> Result<()> {
    let at = in_new_root(path);
    let step = format!("cannot mount {path}");
    fs::create_dir_all(&at).context(&step)?;
    file_system.mount(&at, options).context(&step)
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

    if let Some(layers) = &pending.stage {
        layers.mount_over(&placed)?;
        return stage::confirm(&ways.make(root, pending.path, kind)?);
    }
    if pending.is_kept {
        ways.mend_in(&placed)?;
    }

    // Runs from before the owner had this cache have put their downloads into the home itself.
    let covered = pending.covers_kept_files.then_some(&at);
    if let Some(folders) = &pending.kept_writes
        && overlay(&placed, covered, folders).is_ok()
    {
        return ways.mend_in(&ways.make(root, pending.path, kind)?);
    }
    if pending.kind == Mount::Cache {
        // Where overlayfs is not to be had, the cache stays read-only.
        let _ = overlay(&placed, None, &temporary_overlay_folders(own_space)?);
    }
    Ok(())
}

fn temporary_overlay_folders(own_space: &Path) -> io::Result<[File; 2]> {
    let make = |name| {
        let folder = own_space.join(name);
        fs::create_dir_all(&folder)?;
        fd::locate(&folder)
    };
    Ok([make("upper")?, make("work")?])
}

/// Covers the read-only mount `cache` with one whose writes go to `upper`. What the cache lacks
/// is looked for in `beneath`.
fn overlay(cache: &File, beneath: Option<&File>, [upper, work]: &[File; 2]) -> io::Result<()> {
    // By descriptors, so that no character of the user's path ends up among the options. Without
    // `volatile`, the end of the run would wait until the whole of `upper`'s disk is synced.
    let cache = path_through_proc(cache);
    let mut layers = cache.display().to_string();
    if let Some(folder) = beneath {
        layers += &format!(":{}", path_through_proc(folder).display());
    }
    let options = format!(
        "userxattr,volatile,lowerdir={layers},upperdir={},workdir={}",
        path_through_proc(upper).display(),
        path_through_proc(work).display()
    );
    FileSystem::Overlay.mount(&cache, &options)
}

fn change_root() -> io::Result<()> {
    mount::pivot_here()?;
    env::set_current_dir("/")
}

/// Bounds the number of processes by bounding the pids of the sandbox's own pid namespace.
fn limit_pids(pids: u64) -> io::Result<()> {
    fs::write("/proc/sys/kernel/pid_max", pid_max_for(pids).to_string())?;

    // The reserved pids would be extra at first, so skip them where the kernel lets us.
    let last_reserved = RESERVED_PIDS - 1;
    let _ = fs::write("/proc/sys/kernel/ns_last_pid", last_reserved.to_string());
    Ok(())
}

fn pid_max_for(pids: u64) -> u64 {
    pids.saturating_add(RESERVED_PIDS).min(HIGHEST_PID_MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_temporary_space_is_bounded_in_files_as_well_as_bytes() {
        assert_eq!(space_options(1 << 20), "size=1048576,nr_inodes=320");
    }

    #[test]
    fn the_bound_on_pids_leaves_out_the_reserved_ones_and_fits_the_kernel() {
        assert_eq!(pid_max_for(100), 400);
        assert_eq!(pid_max_for(u64::MAX), 4_194_304);
    }
}
