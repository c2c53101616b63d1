//! A stage's folder, in format 1: its entries, its lock and its JSON files.

use super::clock::{self, FileTime};
use super::seen::Seen;
use super::tree::{Tree, shown};
use crate::error::{Context, Error, Result};
use crate::plan::PlannedStage;
use crate::stream::from_json;
use crate::sys::{self, rights};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

pub(super) const FORMAT: u64 = 1;

pub(super) const DESCRIPTION: &str = "stage.json";
pub(super) const LOCK: &str = "lock";
pub(super) const SINCE: &str = "since";
pub(super) const UPPER: &str = PlannedStage::UPPER;
pub(super) const WORK: &str = PlannedStage::WORK;
pub(super) const SEEN: &str = "seen.json";
pub(super) const UNDO: &str = "undo";

/// How the name of a stage that is being removed starts. A random number follows.
const DISCARDED: &str = ".discarded-";
const DISCARDED_DIGITS: usize = 16;

const LOCK_WAIT: Duration = Duration::from_secs(1);
const LOCK_PAUSE: Duration = Duration::from_millis(5);

/// `stage.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Description {
    pub(super) v: u64,
    pub(super) workspace: PathBuf,
    /// The workspace's `HEAD` when the stage was made.
    pub(super) base: Option<String>,
    /// The stage's `HEAD`, if that has moved.
    pub(super) commit: Option<String>,
    /// The newest commit of each of its branches and of its stash, unless its `HEAD` has that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) tips: Vec<String>,
    /// The `write` paths of all its runs. A git that is found there may be a command's work.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) write: BTreeSet<PathBuf>,
}

/// Whoever holds this may change the stage.
pub(super) struct Lock {
    file: File,
    is_shared: bool,
}

impl Lock {
    /// For a sandbox's warden. The stage then stays locked until both have let go.
    pub(super) fn share(&mut self) -> io::Result<File> {
        self.is_shared = true;
        self.file.try_clone()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A child that another thread has just forked would keep the stage busy until its `exec`.
        if !self.is_shared {
            let _ = self.file.unlock();
        }
    }
}

/// The path is absolute, and free of links.
#[derive(Clone, Debug)]
pub(super) struct StageFolder(PathBuf);

impl StageFolder {
    /// Finds a folder that exists, and is this user's.
    pub(super) fn at(path: &Path) -> Result<Self> {
        let path = match path.canonicalize() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(no_stage(path)),
            found => found.context(format_args!("cannot open the stage {}", shown(path)))?,
        };

        // Its owner decides what an apply writes, and where.
        if path.metadata()?.uid() != rights::uid() {
            let cause = format!("the stage {} belongs to another user", shown(&path));
            return Err(Error::invalid(cause));
        }
        Ok(Self(path))
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn join(&self, entry: &str) -> PathBuf {
        self.0.join(entry)
    }

    pub(super) fn description(&self) -> Result<Description> {
        from_json(&self.description_text()?).map_err(|damage| {
            let cause = format!("{} is damaged: {damage}", shown(&self.join(DESCRIPTION)));
            Error::invalid(cause).help("mend it, or delete the stage with `stage discard`")
        })
    }

    /// It fails if there is no stage, or one of another format. The text may be damaged.
    pub(super) fn description_text(&self) -> Result<Vec<u8>> {
        let path = self.join(DESCRIPTION);
        let text = match fs::read(&path) {
            Err(error) if sys::fd::means_absent(&error) => return Err(no_stage(&self.0)),
            read => read.context(format_args!("cannot read {}", shown(&path)))?,
        };

        // Every format has this field, whatever else it has.
        let fields: Value = from_json(&text).unwrap_or_default();
        if let Some(v) = fields.get("v").filter(|&v| *v != FORMAT) {
            let cause = format!(
                "the stage {} has \"v\": {v}, and this release knows only format {FORMAT}",
                shown(&self.0)
            );
            return Err(Error::invalid(cause).help("use the release that made it"));
        }
        Ok(text)
    }

    pub(super) fn save_description(&self, description: &Description) -> Result<()> {
        write_json(&self.join(DESCRIPTION), description)
    }

    pub(super) fn upper(&self) -> Result<Tree> {
        let path = self.join(UPPER);
        Tree::open(&path).context(format_args!("cannot open {}", shown(&path)))
    }

    pub(super) fn seen(&self) -> Result<Seen> {
        Ok(read_json(&self.join(SEEN))?.unwrap_or_default())
    }

    pub(super) fn save_seen(&self, seen: &Seen, _: &Lock) -> Result<()> {
        write_json(&self.join(SEEN), seen)
    }

    /// When the latest run started.
    pub(super) fn since(&self) -> Result<FileTime> {
        let path = self.join(SINCE);
        let metadata = path.metadata();
        let metadata = metadata.context(format_args!("cannot read {}", shown(&path)))?;
        Ok(FileTime::modified(&metadata))
    }

    /// Scan first. A scan needs the start of the run that made the changes, and that run may
    /// have been killed before its own.
    pub(super) fn mark_start(&self, _: &Lock) -> Result<()> {
        let path = self.join(SINCE);
        let marked = open_or_make(&path).and_then(|since| clock::touch_until_tick(&since));
        marked.context(format_args!("cannot write {}", shown(&path)))
    }

    /// Waits a moment for it, since a run that has just ended may still be letting go.
    pub(super) fn lock(&self) -> Result<Lock> {
        let path = self.join(LOCK);
        let what = format!("cannot lock the stage {}", shown(&self.0));
        let file = open_or_make(&path).context(&what)?;

        let deadline = Instant::now() + LOCK_WAIT;
        while !was_free(file.try_lock()).context(&what)? {
            if Instant::now() >= deadline {
                let cause = format!("the stage {} is busy", shown(&self.0));
                return Err(Error::invalid(cause).help("wait until its run or its apply has ended"));
            }
            thread::sleep(LOCK_PAUSE);
        }

        // It may have been discarded while we waited.
        let inode = file.metadata()?.ino();
        if !path.metadata().is_ok_and(|now| now.ino() == inode) {
            return Err(no_stage(&self.0));
        }
        Ok(Lock {
            file,
            is_shared: false,
        })
    }

    pub(super) fn is_busy(&self) -> Result<bool> {
        let was_free = match File::open(self.join(LOCK)) {
            Ok(file) => was_free(file.try_lock_shared()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
            Err(error) => Err(error),
        };
        let what = format_args!("cannot try the lock of the stage {}", shown(&self.0));
        Ok(!was_free.context(what)?)
    }

    /// The folder is renamed first, so that no half of a stage is ever found under its name.
    pub(super) fn remove(&self, _: &Lock) -> Result<()> {
        // The file `lock` goes before the end. This keeps a sweep away after that.
        let _held = self.hold();

        let name = format!("{DISCARDED}{:0DISCARDED_DIGITS$x}", sys::random()?);
        let aside = self.0.with_file_name(name);
        fs::rename(&self.0, &aside).context(format_args!("cannot move {}", shown(&self.0)))?;

        sys::remove_tree(&aside).context(format_args!("cannot remove {}", shown(&aside)))
    }

    /// Removes what killed discards have left beside this stage. A failure waits for the next sweep.
    pub(super) fn sweep_beside(&self) {
        let Some(Ok(entries)) = self.0.parent().map(fs::read_dir) else {
            return;
        };

        for entry in entries.flatten() {
            if entry.file_name().to_str().is_some_and(is_discarded_name)
                && entry.file_type().is_ok_and(|found| found.is_dir())
                && let Ok(leftover) = Self::at(&entry.path())
                && leftover.is_busy().is_ok_and(|is_busy| !is_busy)
                && let Some(_held) = leftover.hold()
            {
                let _ = sys::remove_tree(leftover.path());
            }
        }
    }

    /// Locks the folder itself, if that is free.
    fn hold(&self) -> Option<File> {
        let folder = File::open(&self.0).ok()?;
        folder.try_lock().is_ok().then_some(folder)
    }
}

fn is_discarded_name(name: &str) -> bool {
    name.strip_prefix(DISCARDED).is_some_and(|number| {
        number.len() == DISCARDED_DIGITS && number.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

fn no_stage(path: &Path) -> Error {
    Error::invalid(format!("there is no stage at {}", shown(path)))
}

fn open_or_make(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}

fn was_free(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// It is `None` if there is no such file.
pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let read = || -> io::Result<T> { Ok(from_json(&fs::read(path)?)?) };

    match read() {
        Ok(value) => Ok(Some(value)),
        Err(error) if sys::fd::means_absent(&error) => Ok(None),
        Err(error) => Err(error).context(format_args!("cannot read {}", shown(path))),
    }
}

/// Replaces the file in one step. The caller holds the stage's lock, so the draft's name is free.
pub(super) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let draft = path.with_extension("new");
    let write = || -> io::Result<()> {
        let mut writer = BufWriter::new(File::create(&draft)?);
        serde_json::to_writer(&mut writer, value)?;
        writer.into_inner()?.sync_all()?;
        fs::rename(&draft, path)
    };

    let written = write();
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written.context(format_args!("cannot write {}", shown(path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_share_keeps_the_stage_busy_once_the_lock_is_dropped() {
        let place = tempfile::tempdir().unwrap();
        let folder = StageFolder::at(place.path()).unwrap();

        let lock = folder.lock().unwrap();
        let _childs_copy = lock.file.try_clone().unwrap();
        drop(lock);
        assert!(!folder.is_busy().unwrap());

        let _share = folder.lock().unwrap().share().unwrap();
        assert!(folder.is_busy().unwrap());
    }
}
