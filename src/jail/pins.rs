//! Pins, which keep commands from renaming or removing a folder or a link.
//!
//! What is a mount point anywhere in the namespace cannot be renamed or removed. A mount on the
//! path itself would be a boundary in commands' view, and renames across it would fail. So a pin is
//! two mounts out of their sight: a copy of the file in a slot of its own, and a mask on that copy.
//!
//! When the owner removes the file, the kernel drops the mask. The copy stays, and holds the file
//! as an open descriptor would. So no new file can get its number and pass for pinned, and no limit
//! on descriptors bounds the number of pins.

use super::internal_dir::PINS;
use super::masks::Masks;
use crate::sys::fd::{self, FileId, Status};
use crate::sys::mount::{self, FileSystem, Tree};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// The pins as one request uses them. The slots outlive it.
#[derive(Default)]
pub(super) struct Pins {
    /// The folder of slots, once it is needed.
    slots: Option<File>,
    /// The files that this request has found pinned.
    in_use: Vec<FileId>,
}

impl Pins {
    pub(super) fn holds(&mut self, target: &Status, masks: &Masks) -> io::Result<bool> {
        // A pin holds one name, and its slot does not say which.
        if !target.is_folder() && target.links > 1 {
            return Err(io::Error::other("it has another hard link"));
        }

        let file = target.identity.file;
        let is_pinned = match Status::at(self.slots()?, &slot_name(file)) {
            Ok(top) => masks.is_one(&top),
            Err(error) if error.kind() == ErrorKind::NotFound => false,
            Err(error) => return Err(error),
        };
        if is_pinned {
            self.in_use.push(file);
        }
        Ok(is_pinned)
    }

    pub(super) fn add(&mut self, target: &File, masks: &Masks) -> io::Result<()> {
        let status = Status::of(target)?;
        self.slots()?;
        let slot = Path::new(PINS).join(slot_name(status.identity.file));

        let made = if status.is_folder() {
            fs::create_dir(&slot)
        } else {
            File::create_new(&slot).map(drop)
        };
        // One that exists has lost its mask, and takes the new pin on top.
        if let Err(error) = made
            && error.kind() != ErrorKind::AlreadyExists
        {
            return Err(error);
        }

        // The guards below it are left out if possible, or each would be copied for every pin. The
        // kernel refuses that where it would uncover what a mount of the host's covers.
        let copy = Tree::copy_without_mounts_below(target).or_else(|_| Tree::copy_of(target))?;
        let copy = copy.attach_and_keep(&slot)?;
        masks.cover(&copy, &status)
    }

    /// Releases the pins that nothing relies on, or replaced folders would use up the namespace's
    /// mounts. One that cannot be released does no harm.
    pub(super) fn release_all_but(&self, kept: &[FileId]) {
        if self.slots.is_none() {
            return;
        }
        let Ok(slots) = fs::read_dir(PINS) else {
            return;
        };

        let mut needed = BTreeSet::new();
        for &file in self.in_use.iter().chain(kept) {
            needed.insert(slot_name(file));
        }
        for slot in slots.flatten() {
            if !needed.contains(Path::new(&slot.file_name())) {
                release(&slot.path());
            }
        }
    }

    /// They have a file system of their own, since the root is read-only and commands can fill the
    /// temporary space.
    fn slots(&mut self) -> io::Result<&File> {
        let slots = match self.slots.take() {
            Some(slots) => slots,
            None => open_slots()?,
        };
        Ok(self.slots.insert(slots))
    }
}

fn open_slots() -> io::Result<File> {
    let path = Path::new(PINS);
    let folder = fd::locate(path)?;
    if Status::of(&folder)?.is_mount_root {
        return Ok(folder);
    }

    FileSystem::Tmpfs.mount(path, "mode=700")?;
    fd::locate(path)
}

fn slot_name(file: FileId) -> PathBuf {
    format!("{}-{}", file.device, file.inode).into()
}

fn release(slot: &Path) {
    // Each call takes the topmost mount, and fails once there is none.
    while mount::detach(slot).is_ok() {}

    if fs::remove_dir(slot).is_err() {
        let _ = fs::remove_file(slot);
    }
}
