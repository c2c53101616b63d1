//! Keeps the journal at its path, though its file be deleted, renamed away, replaced or truncated.

use super::chain::Chain;
use super::file::JournalFile;
use super::{aside, folder};
use crate::error::{Context, Error, Result};
use crate::sys;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{env, fs};

const ADVICE: &str = "keep the journal outside the workspace, in a folder that stays in place";
/// How many new files are tried, if something opens each before it is hidden.
const MAX_NEW_FILES: usize = 5;

pub(crate) type Open<'a> = &'a dyn Fn() -> Result<JournalFile>;

/// Keeps files from the sandbox.
pub(crate) trait Hider: Send {
    /// Calls `open`, and hides the file at the path, or fails.
    fn open_hidden(&self, path: &Path, open: Open) -> Result<JournalFile>;

    fn hide(&self, path: &Path) -> Result<()>;

    /// Whether commands could open a new file at this path, which is free of links.
    fn shows_new_file(&self, path: &Path) -> bool;
}

pub(crate) struct Keeper {
    /// Free of links, so that a link which appears later is not followed.
    path: PathBuf,
    sync: bool,
    /// `None` if no command can reach the path.
    hider: Option<Box<dyn Hider>>,
    workspace: Option<PathBuf>,
    pub(super) file: JournalFile,
    /// Where the records went when the file had no name left, and the path could not be used.
    pub(super) saved_in: Option<PathBuf>,
}

impl Keeper {
    pub(crate) fn open(
        path: &Path,
        sync: bool,
        chain: &Chain,
        hider: Option<Box<dyn Hider>>,
    ) -> Result<Self> {
        let open = || {
            folder::make_for(path)?;
            JournalFile::open(path, sync, chain)
        };
        let file = match &hider {
            Some(hider) => hider.open_hidden(path, &open)?,
            None => open()?,
        };

        let path = path.canonicalize()?;
        if let Some(hider) = &hider
            && hider.shows_new_file(&path)
        {
            for copy in aside::existing(&path)? {
                hider.hide(&copy)?;
            }
        }

        Ok(Self {
            path,
            sync,
            hider,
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
        self.hider = None;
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
            self.create(&self.path)
        })
    }

    fn create(&self, path: &Path) -> Result<JournalFile> {
        JournalFile::create(path, self.sync, self.file.chain())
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

        self.file = self.successor_at(&path, &|| self.create(&path))?;
        self.saved_in = Some(path);
        Ok(())
    }

    /// A new, hidden file for the next records.
    fn successor_at(&self, path: &Path, create: Open) -> Result<JournalFile> {
        let mut new = self.create_unseen(path, create)?;

        // A file that was only renamed keeps its records. The new one begins its own chain.
        if self.file.is_deleted()? {
            new.copy_from(&self.file)?;
        }
        Ok(new)
    }

    /// A running command may get to a new file in the moment before it is hidden.
    fn create_unseen(&self, path: &Path, create: Open) -> Result<JournalFile> {
        let Some(hider) = &self.hider else {
            return create();
        };

        for _ in 0..MAX_NEW_FILES {
            let new = hider.open_hidden(path, create)?;

            // Elsewhere only the owner's programs can have it open, such as `tail -F`.
            let is_held = hider.shows_new_file(path)
                && new
                    .is_open_elsewhere()
                    .context("cannot tell who has the new file open")?;
            // In this order, or a command could write and close it between the two.
            if !is_held && new.is_untouched()? {
                return Ok(new);
            }
            fs::remove_file(path)?;
        }
        Err(Error::invalid(
            "something else opens each new file before it is hidden",
        ))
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
        let found = JournalFile::claim(&self.path)?;
        if found.metadata()?.len() == 0 {
            return Ok(fs::remove_file(&self.path)?);
        }

        let copy = aside::new_path(&self.path);
        fs::rename(&self.path, &copy)?;
        if let Some(hider) = &self.hider {
            hider.hide(&copy)?;
        }
        Ok(())
    }
}
