//! Moving a folder that overlayfs will not move, by way of a twin that is made of hard links.
//!
//! The steps are ordered so that the old name or the new one has the whole folder at every moment:
//!
//! 1. Every entry is copied into the stage where it lies. This takes the time and the room, meets
//!    what cannot be moved, and changes nothing that shows.
//! 2. The twin is built under a spare name.
//! 3. The twin gets the new name, in one step.
//! 4. The old folder is removed.

use crate::sys::fd::{self, Status, path_through_proc};
use crate::sys::rename::{self, Flags};
use crate::sys::{self, remove_tree};
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, FileTimes, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Each level takes two descriptors.
const MAX_DEPTH: usize = 256;
const OWNER_ONLY: u32 = 0o700;
/// A stage does not withhold this name: half way through an exchange it has the only whole folder.
const SPARE_PREFIX: &str = ".agent-socket-move-";

/// A name in a folder that is held, so that no link can be put on the way to it.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    parent: &'a File,
    name: &'a OsStr,
}

impl<'a> Entry<'a> {
    pub(super) fn new(parent: &'a File, name: &'a OsStr) -> Self {
        Self { parent, name }
    }

    pub(super) fn sibling(self, name: &'a OsStr) -> Self {
        Self { name, ..self }
    }

    /// A link to a folder is none.
    pub(super) fn is_folder(self) -> bool {
        self.status().is_ok_and(|status| status.is_folder())
    }

    pub(super) fn rename(self, to: Entry, flags: Flags) -> io::Result<()> {
        rename::rename((self.parent, self.name), (to.parent, to.name), flags)
    }

    fn status(self) -> io::Result<Status> {
        Status::at(self.parent, Path::new(self.name))
    }

    /// It fails for a link and for a mount point.
    fn enter(self) -> io::Result<File> {
        fd::locate_folder_in(self.parent, self.name)
    }

    /// Only for calls that do not follow a link at the end.
    fn path(self) -> PathBuf {
        path_through_proc(self.parent).join(self.name)
    }
}

pub(super) fn spare_name() -> io::Result<OsString> {
    Ok(format!("{SPARE_PREFIX}{:016x}", sys::random()?).into())
}

/// `is_wanted` says whether the caller still waits. It is not asked once the new name is there.
pub(super) fn move_folder(
    from: Entry,
    to: Entry,
    flags: Flags,
    is_wanted: &dyn Fn() -> bool,
) -> io::Result<()> {
    // The third step would find this too, but only after all the copying.
    let in_the_way = to.enter().and_then(|folder| names_in(&folder));
    if in_the_way.is_ok_and(|names| !names.is_empty()) {
        return Err(ErrorKind::DirectoryNotEmpty.into());
    }

    copy_into_stage(from, 0, is_wanted).map_err(full_disk_or_immovable)?;

    let spare_name = spare_name()?;
    let twin = to.sibling(&spare_name);
    let placed = build_twin(from, twin, 0)
        .and_then(|()| go_on_if(is_wanted()))
        .map_err(full_disk_or_immovable)
        .and_then(|()| twin.rename(to, flags));
    if placed.is_err() {
        discard(twin);
        return placed;
    }

    remove_old(from, to, 0).map_err(|error| match error.kind() {
        // It would have the caller copy what is left over the whole.
        ErrorKind::CrossesDevices => ErrorKind::Other.into(),
        _ => error,
    })
}

/// Nothing has changed yet, so the kernel's `EXDEV` stands, and a program may copy instead.
fn full_disk_or_immovable(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => error,
        _ => ErrorKind::CrossesDevices.into(),
    }
}

fn go_on_if(condition: bool) -> io::Result<()> {
    condition.then_some(()).ok_or(ErrorKind::Other.into())
}

fn names_in(folder: &File) -> io::Result<Vec<OsString>> {
    let entries = fs::read_dir(path_through_proc(folder))?;
    entries.map(|entry| Ok(entry?.file_name())).collect()
}

fn copy_into_stage(entry: Entry, depth: usize, is_wanted: &dyn Fn() -> bool) -> io::Result<()> {
    let status = entry.status()?;
    go_on_if(depth <= MAX_DEPTH && !status.is_mount_root && is_wanted())?;

    // Any change has the kernel copy it. Only its owner may make this one, so a folder that passes
    // can be emptied later.
    fd::set_access_time_again(&entry.path())?;

    if status.is_folder() {
        let folder = entry.enter()?;
        for name in names_in(&folder)? {
            copy_into_stage(Entry::new(&folder, &name), depth + 1, is_wanted)?;
        }
    }
    Ok(())
}

fn build_twin(old: Entry, twin: Entry, depth: usize) -> io::Result<()> {
    go_on_if(depth <= MAX_DEPTH)?;
    if !old.is_folder() {
        return fs::hard_link(old.path(), twin.path());
    }

    let old = File::open(path_through_proc(&old.enter()?))?;
    let facts = old.metadata()?;
    fs::create_dir(twin.path())?;
    let twin = File::open(path_through_proc(&twin.enter()?))?;

    // A private folder's twin is at no time open to others.
    twin.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
    for name in names_in(&old)? {
        build_twin(Entry::new(&old, &name), Entry::new(&twin, &name), depth + 1)?;
    }

    fd::copy_attributes(&old, &twin)?;
    twin.set_permissions(facts.permissions())?;
    let times = FileTimes::new().set_accessed(facts.accessed()?);
    twin.set_times(times.set_modified(facts.modified()?))
}

/// What cannot be removed stays, and holds only further names of files.
fn discard(twin: Entry) {
    // `remove_tree` takes no path through `/proc`.
    if env::set_current_dir(path_through_proc(twin.parent)).is_ok() {
        let _ = remove_tree(&Path::new(".").join(twin.name));
    }
}

/// Removes only what the twin has too. What another process has put there since is moved over.
fn remove_old(old: Entry, twin: Entry, depth: usize) -> io::Result<()> {
    go_on_if(depth <= MAX_DEPTH)?;

    if old.is_folder() && twin.is_folder() {
        empty_old_folder(&old.enter()?, &twin.enter()?, depth)?;
        fs::remove_dir(old.path())
    } else if is_linked_in_twin(old, twin)? {
        fs::remove_file(old.path())
    } else {
        old.rename(twin, Flags::NONE)
    }
}

fn empty_old_folder(old: &File, twin: &File, depth: usize) -> io::Result<()> {
    // Its mode may forbid removing anything from it.
    fs::set_permissions(path_through_proc(old), Permissions::from_mode(OWNER_ONLY))?;

    for name in names_in(old)? {
        match remove_old(Entry::new(old, &name), Entry::new(twin, &name), depth + 1) {
            // Another process has removed it first.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed?,
        }
    }
    Ok(())
}

/// Overlayfs gives two names of one file different numbers, so only the count of links tells.
fn is_linked_in_twin(old: Entry, twin: Entry) -> io::Result<bool> {
    let status = old.status()?;
    Ok(!status.is_folder() && status.links > 1 && twin.status().is_ok())
}
