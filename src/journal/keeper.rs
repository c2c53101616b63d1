//! Keeps the journal at its path, though its file be deleted, renamed away, replaced or truncated.

use super::file::JournalFile;
use crate::error::{Context, Error, Result};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub(crate) type Open<'a> = &'a dyn Fn() -> Result<JournalFile>;
/// Calls `Open`, and hides the file at the path from the sandbox, or fails.
pub(crate) type OpenHidden = Box<dyn Fn(&Path, Open) -> Result<JournalFile> + Send>;

pub(crate) struct Keeper {
    /// Free of links, so that a link which appears later is not followed.
    path: PathBuf,
    sync: bool,
    /// `None` if no command can reach the path.
    open_hidden: Option<OpenHidden>,
    pub(super) file: JournalFile,
}

impl Keeper {
    pub(crate) fn open(path: &Path, sync: bool, open_hidden: Option<OpenHidden>) -> Result<Self> {
        let open = || JournalFile::open(path, sync);
        let file = match &open_hidden {
            Some(open_hidden) => open_hidden(path, &open)?,
            None => open()?,
        };

        Ok(Self {
            path: path.canonicalize()?,
            sync,
            open_hidden,
            file,
        })
    }

    /// For when the sandbox has ended. It can then hide nothing, and nothing needs hiding.
    pub(super) fn stop_hiding(&mut self) {
        self.open_hidden = None;
    }

    /// Makes sure that `file` is the one at the path. If that fails, `file` stays as it was.
    pub(super) fn keep_at_path(&mut self) -> io::Result<()> {
        if let Ok(present) = self.path.symlink_metadata()
            && self.file.is(&present)
        {
            return self.file.go_on_from(present.len());
        }

        let path = self.path.display();
        self.file = self
            .begin_again()
            .context(format_args!("{path} is gone, and cannot be made again"))
            .map_err(io::Error::other)?;
        Ok(())
    }

    fn begin_again(&self) -> Result<JournalFile> {
        let create = || {
            self.clear_the_path()?;
            JournalFile::create(&self.path, self.sync)
        };
        let mut new = match &self.open_hidden {
            Some(open_hidden) => open_hidden(&self.path, &create)?,
            None => create()?,
        };

        // A command may have got to it in the moment before it was hidden.
        if !new.is_untouched()? {
            return Err(Error::invalid("something else has used the new file"));
        }

        // A file that was only renamed keeps its records.
        if self.file.is_deleted()? {
            new.copy_from(&self.file)?;
        }
        Ok(new)
    }

    /// A file that has taken the journal's place is never written to. A command may have made it,
    /// with records of its own, and may still hold it open.
    fn clear_the_path(&self) -> Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        if folder.canonicalize()? != folder || self.path.is_symlink() {
            return Err(Error::invalid("a link has taken its place"));
        }

        match self.path.symlink_metadata() {
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(error.into()),
        }

        // This refuses the owner's other work, and the journal of a server that is running.
        let found = JournalFile::open(&self.path, self.sync)?;
        if found.is_empty() {
            fs::remove_file(&self.path)?;
        } else {
            fs::rename(&self.path, self.path_aside())?;
        }
        Ok(())
    }

    fn path_aside(&self) -> PathBuf {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let mut path = self.path.clone().into_os_string();
        path.push(format!(".replaced-{}", now.as_micros()));
        path.into()
    }
}
