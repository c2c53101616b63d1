//! Has the warden apply what the guard table decides while a local sandbox runs.

use crate::error::{Context, Error, Result};
use crate::process::{KnownFile, Program, Runner};
use crate::sys::lock;
use crate::view::{GuardTable, Isolation, Machine, MountTable, Precautions, Protection};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub(super) struct LiveGuards {
    runner: Arc<Runner>,
    mounts: MountTable,
    /// Locked until its guards are applied, so that no call finds a row ahead of its guard.
    table: Mutex<GuardTable>,
}

impl LiveGuards {
    /// For a sandbox that has just started, with the table's guards in its plan.
    pub(super) fn new(runner: Arc<Runner>, mounts: MountTable, table: GuardTable) -> Self {
        Self {
            runner,
            mounts,
            table: Mutex::new(table),
        }
    }

    pub(super) fn mounts(&self) -> &MountTable {
        &self.mounts
    }

    pub(super) fn hidden(&self) -> Vec<PathBuf> {
        lock(&self.table).hidden().iter().cloned().collect()
    }

    pub(super) fn protect(&self, path: &Path, protection: Protection) -> Result<()> {
        let mut table = lock(&self.table);
        let guards = table.while_running(&self.mounts, path, protection)?;
        if guards.is_empty() {
            return Ok(());
        }

        self.runner.guard(&guards)?;
        table.watch(path, protection)
    }

    /// Fails if the tier could not protect the path, and changes nothing.
    #[cfg(feature = "cli")]
    pub(super) fn check(&self, path: &Path, protection: Protection) -> Result<()> {
        lock(&self.table).check(&self.mounts, path, protection)
    }

    /// Freezes the program's files, and gives it variables by which it loads nothing of commands'.
    pub(super) fn secure(&self, program: &mut Program) -> Result<()> {
        let precautions = Precautions::for_program(
            &program.argv,
            &program.dir,
            &program.path_variable(),
            &self.mounts,
            &Machine::current(),
        )?;

        for file in &precautions.frozen {
            let name = file.display();
            let step = format!("cannot keep {name} from being rewritten");
            program.known_files.extend(self.know(file).context(&step)?);
            self.protect(file, Protection::Freeze).context(&step)?;
        }
        program.env.extend(precautions.env);
        Ok(())
    }

    /// `None` if commands cannot change what the path leads to.
    fn know(&self, file: &Path) -> Result<Option<KnownFile>> {
        if self.mounts.tier() != Isolation::Full || !self.mounts.is_exposed(file) {
            return Ok(None);
        }

        if self.mounts.is_exposed(&file.canonicalize()?) {
            Ok(Some(KnownFile::by_descriptor(file)?))
        } else {
            Ok(Some(KnownFile::by_place(file)?))
        }
    }

    /// Guards each file that has taken the place of a guarded one.
    pub(super) fn renew(&self) -> Result<()> {
        let mut table = lock(&self.table);
        for row in table.rows() {
            if let Err(error) = self.renew_row(&mut table, row) {
                let path = table.path_of(row).display();
                let cause = format!("cannot protect {path} again: {error}");
                return Err(Error::sandbox(cause));
            }
        }
        Ok(())
    }

    fn renew_row(&self, table: &mut GuardTable, row: usize) -> Result<()> {
        if let Some(renewal) = table.stale(&self.mounts, row)? {
            self.runner.guard(&renewal.guards)?;
            table.renewed(renewal);
        }
        Ok(())
    }
}
