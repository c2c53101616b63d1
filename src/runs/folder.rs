//! One run's folder.
//!
//! A host makes the folder, takes the lock, and only then writes `run.json`. So whoever has read
//! that file and then finds the lock free knows that the host is gone for good.

use super::description::Description;
use crate::error::{Context, Error, Result};
use crate::journal::{time_now, timestamp};
use crate::sys::{self, fd};
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(super) const DESCRIPTION: &str = "run.json";
pub(super) const LOCK: &str = "lock";
pub(super) const JOURNAL: &str = "journal.jsonl";
pub(super) const CONTROL: &str = "control";
const NEXT_DESCRIPTION: &str = "run.json.new";

const MAX_DESCRIPTION_BYTES: u64 = 1 << 20;
/// It leaves room for a suffix, within the 255 bytes that a name may have.
const MAX_NAME_BYTES: usize = 200;
const PRIVATE_FOLDER_MODE: u32 = 0o700;
const PRIVATE_FILE_MODE: u32 = 0o600;

pub(super) struct RunFolder {
    pub(super) path: PathBuf,
    /// Ids repeat, so the path may come to be another run's. This stays the one that was opened.
    handle: File,
}

/// What a look at a run's folder has found.
pub(crate) struct KeptRun {
    pub(crate) description: Description,
    pub(crate) is_live: bool,
    pub(super) path: PathBuf,
    /// The times by which runs are put in order: its start, and its end if it has noted one.
    pub(super) began: String,
    pub(super) last_active: String,
}

impl RunFolder {
    /// Makes a folder that no other run has, in the store at `store`.
    pub(super) fn make(store: &Path, id: &str) -> Result<Self> {
        let make = |name: &str| {
            let path = store.join(name);
            DirBuilder::new().mode(PRIVATE_FOLDER_MODE).create(&path)?;
            Self::open(&path)
        };

        let name = name_for(id);
        let made = match make(&name) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                make(&format!("{name}~{:016x}", sys::random()?))
            }
            made => made,
        };
        made.context(format_args!("cannot make a folder in {}", store.display()))
    }

    /// It fails for a link.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let store = fd::locate(path.parent().unwrap_or(path))?;
        let name = path.file_name().unwrap_or(OsStr::new(""));
        Ok(Self {
            handle: fd::locate_folder_in(&store, name)?,
            path: path.into(),
        })
    }

    /// A path that lasts as long as this value.
    pub(super) fn way_to(&self, name: &str) -> PathBuf {
        fd::path_through_proc(&self.handle).join(name)
    }

    /// It fails if anything has that name, even a link.
    pub(super) fn create(&self, name: &str) -> io::Result<File> {
        let mut options = File::options();
        options.append(true).create_new(true);
        options.mode(PRIVATE_FILE_MODE).open(self.way_to(name))
    }

    /// The run lives for as long as the result is open.
    pub(super) fn take_lock(&self) -> io::Result<File> {
        let lock = self.create(LOCK)?;
        lock.try_lock()?;
        Ok(lock)
    }

    /// A reader gets the old file or the new one, whole. It does not wait for the disk.
    pub(super) fn describe(&self, description: &Description) -> io::Result<()> {
        let mut line = serde_json::to_vec(description)?;
        line.push(b'\n');

        let next = self.way_to(NEXT_DESCRIPTION);
        let written = self.create(NEXT_DESCRIPTION)?.write_all(&line);
        let placed = written.and_then(|()| fs::rename(&next, self.way_to(DESCRIPTION)));
        if placed.is_err() {
            let _ = fs::remove_file(&next);
        }
        placed
    }

    /// `None` if the folder is just being made or removed, or is no run's.
    pub(super) fn look(&self) -> Result<Option<KeptRun>> {
        let Some(mut description) = self.read_description()? else {
            return Ok(None);
        };

        let has_ended = description.outcome.is_some();
        let is_live = !has_ended && self.is_locked().context("cannot tell whether it runs")?;
        if !has_ended && !is_live {
            // It may have ended just now, and must not pass for one that has crashed.
            let Some(last) = self.read_description()? else {
                return Ok(None);
            };
            description = last;
        }

        let now = time_now();
        let last_active = description.ended.as_ref().unwrap_or(&description.started);
        Ok(Some(KeptRun {
            began: self.believable(&description.started, &now),
            last_active: self.believable(last_active, &now),
            description,
            is_live,
            path: self.path.clone(),
        }))
    }

    /// A time in the future would keep a run the latest for ever. It gives way to the time at which
    /// the file was written, which no command can set.
    fn believable(&self, stated: &str, now: &str) -> String {
        if stated <= now {
            return stated.into();
        }

        let written = self.way_to(DESCRIPTION).symlink_metadata().map(|file| {
            let seconds = Duration::from_secs(file.ctime().try_into().unwrap_or(0));
            seconds + Duration::from_nanos(file.ctime_nsec().unsigned_abs())
        });
        timestamp(written.unwrap_or_default())
    }

    fn read_description(&self) -> Result<Option<Description>> {
        let Some(file) = self.open_if_present(DESCRIPTION)? else {
            return Ok(None);
        };

        let mut bytes = Vec::with_capacity(1024);
        file.take(MAX_DESCRIPTION_BYTES).read_to_end(&mut bytes)?;
        Description::parse(&bytes).map(Some)
    }

    fn is_locked(&self) -> io::Result<bool> {
        let Some(lock) = self.open_if_present(LOCK)? else {
            return Ok(false);
        };

        // Shared, so that two who look do not take each other for the host.
        match lock.try_lock_shared() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn open_if_present(&self, name: &str) -> io::Result<Option<File>> {
        match fd::open_without_waiting(&self.way_to(name)) {
            Ok(file) => Ok(Some(file)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Removes our own files, and the folder if that empties it. Of a link, only the link goes.
    pub(super) fn remove(&self) {
        // The description goes last, so that a removal which is cut short is taken up again.
        for name in [JOURNAL, CONTROL, NEXT_DESCRIPTION, LOCK, DESCRIPTION] {
            let _ = fs::remove_file(self.way_to(name));
        }

        if self.is_still_at_its_path() {
            let _ = fs::remove_dir(&self.path);
        }
    }

    fn is_still_at_its_path(&self) -> bool {
        let identity = |file: &File| fd::Status::of(file).map(|status| status.identity).ok();
        Self::open(&self.path).is_ok_and(|now| identity(&now.handle) == identity(&self.handle))
    }
}

impl KeptRun {
    /// `running`, the outcome, or `unknown` for a host that was killed.
    pub(crate) fn state(&self) -> &str {
        match &self.description.outcome {
            _ if self.is_live => "running",
            Some(outcome) => outcome,
            None => "unknown",
        }
    }

    /// The run's own file, or the one that its owner has named.
    pub(crate) fn journal(&self) -> Result<PathBuf> {
        let path = self.path.join(JOURNAL);
        let id = &self.description.id;
        if path.symlink_metadata().is_err() {
            return Err(Error::invalid(format!("the run {id} has no journal")));
        }

        // Opening a FIFO could wait for ever.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            let cause = format!("the journal of the run {id} is not a regular file");
            return Err(Error::invalid(cause));
        }
        Ok(path.read_link().unwrap_or(path))
    }

    /// It is there from the end of the run's start.
    pub(crate) fn control_socket(&self) -> PathBuf {
        self.path.join(CONTROL)
    }
}

/// The id itself if it is plain. Any other byte is spelt `%XX`, so that no id leads elsewhere.
fn name_for(id: &str) -> String {
    let mut name = String::new();
    for byte in id.bytes() {
        let is_inner_mark = b".-_".contains(&byte) && !name.is_empty();
        if byte.is_ascii_alphanumeric() || is_inner_mark {
            name.push(byte.into());
        } else {
            name.push_str(&format!("%{byte:02X}"));
        }
    }

    name.truncate(MAX_NAME_BYTES);
    name
}
