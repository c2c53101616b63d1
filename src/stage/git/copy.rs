//! Copies the real git folder for a stage.
//!
//! An unstaged run's commands may have written that folder, and may be at work in it now. So it is
//! read through a `Tree`, and a link is copied as a link. No command has seen the copy yet.

use super::stores::{OBJECTS, is_checkout};
use crate::error::{Context, Error, Result};
use crate::plan::PlannedGit;
use crate::stage::content;
use crate::stage::tree::{EntryType, OWNERS_RIGHTS, Tree, shown};
use crate::sys::fd;
use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

const MAX_ENTRIES: usize = 1_000_000;
const MAX_GIB: u64 = 4;
const ALTERNATES: &str = "info/alternates";
const MAX_ALTERNATES_BYTES: u64 = 64 << 10;

struct Copier<'a> {
    real: &'a Tree,
    stores: HashSet<&'a Path>,
    /// What is hidden from commands, from the git folder on.
    hidden: &'a [&'a Path],
    copy: &'a Path,
    /// The folders that are made, and not yet filled.
    waiting: Vec<PathBuf>,
    entries: usize,
    bytes: u64,
}

/// Makes the folder `copy`. What is hidden is left empty there, since the copy outlasts the mask.
pub(super) fn make(real: &Tree, stores: &[PathBuf], hidden: &[&Path], copy: &Path) -> Result<()> {
    DirBuilder::new().mode(OWNERS_RIGHTS).create(copy)?;
    let mut copier = Copier {
        real,
        stores: stores.iter().map(PathBuf::as_path).collect(),
        hidden,
        copy,
        waiting: vec![PathBuf::new()],
        entries: 0,
        bytes: 0,
    };

    while let Some(folder) = copier.waiting.pop() {
        for name in unless_gone(real.names(&folder)).context(shown(&folder))? {
            let path = folder.join(name);
            unless_gone(copier.copy_entry(&path)).context(shown(&path))?;
            copier.check_bounds()?;
        }
    }
    Ok(())
}

/// The owner's git may remove a file or a folder while we copy.
fn unless_gone<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if fd::means_absent(&error) => Ok(T::default()),
        result => result,
    }
}

impl Copier<'_> {
    fn copy_entry(&mut self, path: &Path) -> io::Result<()> {
        self.entries += 1;
        let Some(entry) = self.real.look(path)? else {
            return Ok(());
        };

        // Nobody would ever release the copy of a lock.
        let is_lock = path.extension().is_some_and(|ending| ending == "lock");
        match (entry.shape.entry_type, &entry.shape.target) {
            (EntryType::Folder, _) => self.make_folder(path, entry.shape.mode),
            (EntryType::File, _) if !is_lock => self.copy_file(path, entry.shape.mode),
            (EntryType::Link, Some(target)) => symlink(target, self.copy.join(path)),
            _ => Ok(()),
        }
    }

    fn make_folder(&mut self, path: &Path, mode: u32) -> io::Result<()> {
        let is_store = self.stores.contains(path);
        if !is_store && is_checkout(self.real, path)? {
            return Ok(());
        }
        DirBuilder::new()
            .mode(mode | OWNERS_RIGHTS)
            .create(self.copy.join(path))?;

        if is_store && path.ends_with(OBJECTS) {
            self.borrow_objects(path)?;
        } else if !is_store && !self.is_hidden(path) {
            self.waiting.push(path.into());
        }
        Ok(())
    }

    fn is_hidden(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| path.starts_with(hidden))
    }

    fn copy_file(&mut self, path: &Path, mode: u32) -> io::Result<()> {
        if self.is_hidden(path) {
            return File::create_new(self.copy.join(path)).map(drop);
        }

        let original = self.real.open_file(path)?;
        let metadata = original.metadata()?;
        self.bytes = self.bytes.saturating_add(metadata.len());
        if self.bytes > MAX_GIB << 30 {
            return Ok(());
        }

        let mut options = File::options();
        options.write(true).create_new(true).mode(mode);
        let copy = options.open(self.copy.join(path))?;
        content::copy(&original, &copy)?;

        // By the index's own time git knows which files could have changed unnoticed.
        copy.set_modified(metadata.modified()?)
    }

    fn borrow_objects(&self, store: &Path) -> io::Result<()> {
        let copy = self.copy.join(store);
        for name in ["info", "pack"] {
            fs::create_dir(copy.join(name))?;
        }

        let mut list = Vec::from(PlannedGit::place_of(store).as_os_str().as_bytes());
        list.push(b'\n');

        // The store's own list is repeated, since a relative path in it is right only from here.
        let own_list = store.join(ALTERNATES);
        if !self.is_hidden(&own_list) {
            let lenders = self.real.open_file(&own_list);
            unless_gone(
                lenders.and_then(|file| file.take(MAX_ALTERNATES_BYTES).read_to_end(&mut list)),
            )?;
        }
        fs::write(copy.join(ALTERNATES), list)
    }

    fn check_bounds(&self) -> Result<()> {
        if self.entries > MAX_ENTRIES || self.bytes > MAX_GIB << 30 {
            return Err(Error::invalid(format!(
                "beside its objects it has more than {MAX_ENTRIES} entries or {MAX_GIB} GiB"
            )));
        }
        Ok(())
    }
}
