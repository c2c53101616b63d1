//! Keeps the journal at its path, though its file be deleted, renamed away, replaced or truncated.

use super::file::JournalFile;
use super::folder;
use crate::error::{Error, Result};
use crate::sys;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

const ADVICE: &str = "keep the journal outside the workspace, in a folder that stays in place";

pub(crate) type Open<'a> = &'a dyn Fn() -> Result<JournalFile>;
/// Calls `Open`, and hides the file at the path from the sandbox, or fails.
pub(crate) type OpenHidden = Box<dyn Fn(&Path, Open) -> Result<JournalFile> + Send>;

pub(crate) struct Keeper {
    /// Free of links, so that a link which appears later is not followed.
    path: PathBuf,
    sync: bool,
    /// `None` if no command can reach the path.
    open_hidden: Option<OpenHidden>,
    workspace: Option<PathBuf>,
    pub(super) file: JournalFile,
    /// Where the records went when the file had no name left, and the path could not be used.
    pub(super) saved_in: Option<PathBuf>,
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
            workspace: None,
            file,
            saved_in: None,
        })
    }

    /// The workspace is never made again for the journal's sake, and takes no saved records.
    pub(crate) fn with_workspace(self, workspace: Option<&Path>) -> Self {
        Self {
            workspace: workspace.map(PathBuf::from),
            ..self
        }
    }

    /// For when the sandbox has ended. It can then hide nothing, and nothing needs hiding.
    pub(super) fn stop_hiding(&mut self) {
        self.open_hidden = None;
    }

    /// Makes sure that `file` is the one at the path. If that fails, `file` has all the records
    /// that it had.
    pub(super) fn keep_at_path(&mut self) -> io::Result<()> {
        if let Ok(present) = self.path.symlink_metadata()
            && self.file.is(&present)
        {
            return self.file.go_on_from(present.len());
        }

        let error = match self.begin_again() {
            Ok(new) => {
                self.file = new;
                return Ok(());
            }
            Err(error) => error,
        };

        let help = match (self.save_if_deleted(), &self.saved_in) {
            (Err(failure), _) => format!("its records could not be saved ({failure}); {ADVICE}"),
            (Ok(()), Some(saved)) => {
                format!("its records are saved in {}; {ADVICE}", saved.display())
            }
            (Ok(()), None) => ADVICE.into(),
        };
        let step = format!("{} is gone, and cannot be made again", self.path.display());
        Err(io::Error::other(error.during(&step).help(help)))
    }

    fn begin_again(&self) -> Result<JournalFile> {
        self.successor_at(&self.path, &|| {
            self.clear_the_path()?;
            JournalFile::create(&self.path, self.sync)
        })
    }

    /// The records of a file without a name would end with this process.
    fn save_if_deleted(&mut self) -> Result<()> {
        if !self.file.is_deleted()? {
            return Ok(());
        }

        self.save_in(&env::temp_dir())
            .or_else(|_| self.save_in(Path::new("/var/tmp")))
    }

    fn save_in(&mut self, folder: &Path) -> Result<()> {
        let name = format!("agent-socket-journal-{:016x}.jsonl", sys::random()?);
        let path = folder.canonicalize()?.join(name);

        // A later run would not hide it.
        if let Some(workspace) = &self.workspace
            && path.starts_with(workspace)
        {
            return Err(Error::invalid("the temporary folder lies in the workspace"));
        }

        self.file = self.successor_at(&path, &|| JournalFile::create(&path, self.sync))?;
        self.saved_in = Some(path);
        Ok(())
    }

    /// A new, hidden file for the next records.
    fn successor_at(&self, path: &Path, create: Open) -> Result<JournalFile> {
        let mut new = match &self.open_hidden {
            Some(open_hidden) => open_hidden(path, create)?,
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
        folder::make_again(folder, self.workspace.as_deref())?;
        if self.path.is_symlink() {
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
