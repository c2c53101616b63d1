//! Building the sandbox's root from a [`View`], and moving into it.

use super::mounts;
use crate::error::{Context, Error, Result};
use crate::jail::internal_dir::{FILE_MASK, FOLDER_MASK, INTERNAL_DIR, PINS, SPACE};
use crate::plan::{Plan, RESERVED_PIDS, View};
use crate::sys::fd;
use crate::sys::mount::{self, FileSystem, Tree};
use crate::sys::socket;
use std::fs::{self, DirBuilder, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, io};

/// The new root is built on a mount over this folder, which every machine has.
const BUILD_DIR: &str = "/dev";

/// Each link that programs expect in `/dev`, with its target.
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];

const NO_ACCESS: u32 = 0o000;

const PAGE_BYTES: u64 = 4096;
/// For the folders that we make in the temporary space ourselves.
const SPARE_INODES: u64 = 64;

const HIGHEST_PID_MAX: u64 = 1 << 22;

/// Moves this process into new namespaces, with a root that holds only what the view shows.
///
/// The steps marked as unsupported fail only for the machine's sake, and never for what is in the
/// workspace. So no command can push the next run down to a weaker tier.
pub(super) fn enter(view: &View, plan: &Plan) -> Result<()> {
    enter_namespaces(view).map_err(Error::into_unsupported)?;

    // Everything is copied first, because the new root is built over /dev.
    let mounts = mounts::copy_all(view, plan)?;
    make_root(view).map_err(Error::into_unsupported)?;

    mounts::place_all(
        mounts,
        view,
        &fd::locate(Path::new("."))?,
        &in_new_root(SPACE),
    )?;

    change_root()
        .context("cannot change the root")
        .map_err(Error::into_unsupported)?;
    if let Some(pids) = view.pids {
        limit_pids(pids).context("cannot limit processes")?;
    }
    Ok(())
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
