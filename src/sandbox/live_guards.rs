//! Makes the guard table true while a local sandbox runs.

use super::stage_view::StageView;
use super::stand_ins::StandIns;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::plan::Plan;
use crate::process::{KnownFile, Program, Runner};
use crate::sys::{fd, lock};
use crate::view::{GuardTable, Isolation, Machine, MountTable, Precautions, Protection, Sight};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// The pauses before each further try at a row that is unknown. A save takes less than their sum.
const RETRY_PAUSES_MS: [u64; 5] = [0, 1, 4, 15, 30];

pub(super) struct LiveGuards {
    runner: Arc<Runner>,
    mounts: MountTable,
    /// Locked until its guards are applied, so that no call finds a row ahead of its guard.
    table: Mutex<GuardTable>,
    stand_ins: StandIns,
    /// Until the sandbox is closed. It is locked after the table.
    stage_view: Mutex<Option<StageView>>,
}

impl LiveGuards {
    /// For a sandbox that has just started. It fails unless the table can be made true.
    pub(super) fn start(
        runner: Arc<Runner>,
        mounts: MountTable,
        mut table: GuardTable,
        plan: &Plan,
        watched: Vec<PathBuf>,
    ) -> Result<Self> {
        let mut stage_view = None;
        if let Some(stage) = &plan.stage {
            stage_view = Some(StageView::open(
                &*runner.root()?,
                &stage.workspace,
                watched,
            )?);
        }

        let mut stand_ins = StandIns::default();
        if let Some(view) = &plan.view {
            // A row that stays unknown is tried again below, and named if that fails too.
            let _ = table.record(&view.rows, runner.findings_at_start());
            stand_ins = StandIns::of(&plan.stand_ins, &*runner.root()?);
        }

        let guards = Self {
            runner,
            mounts,
            table: Mutex::new(table),
            stand_ins,
            stage_view: Mutex::new(stage_view),
        };
        guards.renew().map_err(into_failure)?;
        Ok(guards)
    }

    pub(super) fn mounts(&self) -> &MountTable {
        &self.mounts
    }

    pub(super) fn hidden(&self) -> Vec<PathBuf> {
        lock(&self.table).hidden().iter().cloned().collect()
    }

    /// What is hidden, and what will be as soon as it exists.
    pub(super) fn paths_to_hide(&self) -> Vec<PathBuf> {
        lock(&self.table).paths_to_hide().into_iter().collect()
    }

    #[cfg(feature = "agents")]
    pub(super) fn is_frozen(&self, path: &Path) -> bool {
        lock(&self.table).is_frozen(path)
    }

    /// Sees to it that every row is guarded or absent. If one cannot be, the error names its path
    /// and is of the kind `Denied`. Any other kind means that the sandbox has ended.
    pub(super) fn renew(&self) -> Result<()> {
        let mut table = lock(&self.table);
        self.remount_stage_if(|view| view.is_out_of_date(&table))?;
        if table.is_empty() && self.stand_ins.is_empty() {
            return Ok(());
        }

        let root = self.root()?;
        let sight = self.sight(&root);
        // If this leaves a row untrue, the steps below see that and say why.
        let _ = self.restore_stand_ins(&mut table, sight);

        if table.is_true(sight) {
            return Ok(());
        }
        self.make_true(&mut table, sight)
    }

    /// Its errors are of the kinds that [`Self::renew`] has.
    fn remount_stage_if(&self, is_due: impl FnOnce(&StageView) -> bool) -> Result<()> {
        let mut view = lock(&self.stage_view);
        let Some(view) = view.as_mut().filter(|view| is_due(view)) else {
            return Ok(());
        };

        view.remount(&self.runner)
            .map_err(|error| match error.kind() {
                ErrorKind::Sandbox => error,
                _ => Error::new(ErrorKind::Denied, error.to_string()),
            })
    }

    /// Once the sandbox is closed, this unmounts the stage, and so waits until it is on the disk.
    pub(super) fn release_stage(&self) {
        let view = lock(&self.stage_view).take();
        drop(view);
    }

    fn restore_stand_ins(&self, table: &mut GuardTable, sight: Sight) -> Result<()> {
        let lost = self.stand_ins.lost(sight.root);
        if lost.is_empty() {
            return Ok(());
        }

        // Every request must come from the table, since it says which pins are to stay.
        let mut request = table.renewal(sight)?;
        request.lost_stand_ins = lost;
        let findings = self.runner.add_guards(&request)?;
        table.record(&request, &findings)
    }

    fn make_true(&self, table: &mut GuardTable, sight: Sight) -> Result<()> {
        let mut pauses = RETRY_PAUSES_MS.into_iter();
        loop {
            let error = match self.guard_changed_rows(table, sight) {
                Ok(()) => return Ok(()),
                Err(error) if error.kind() == ErrorKind::Sandbox => return Err(error),
                Err(error) => error,
            };

            let Some(pause) = pauses.next() else {
                return Err(Error::new(ErrorKind::Denied, error.to_string()));
            };
            thread::sleep(Duration::from_millis(pause));
        }
    }

    fn guard_changed_rows(&self, table: &mut GuardTable, sight: Sight) -> Result<()> {
        // A row must not be judged by a name that the stage's view only remembers.
        self.remount_stage_if(|_| true)?;

        let request = table.renewal(sight)?;
        let Some(first) = request.guards.first() else {
            return Ok(());
        };

        let path = first.path().display();
        let findings = self
            .runner
            .add_guards(&request)
            .context(format_args!("cannot protect {path}"))?;
        table.record(&request, &findings)
    }

    /// Adds a protection for good. If it fails, the table is as it was.
    pub(super) fn protect(&self, path: &Path, protection: Protection) -> Result<()> {
        let mut table = lock(&self.table);
        let root = self.root()?;
        let sight = self.sight(&root);

        let count = table.count();
        if !table.while_running(sight, path, protection)? {
            return Ok(());
        }

        let made_true = self.make_true(&mut table, sight);
        if made_true.is_err() {
            table.forget_since(count);
        }
        made_true.map_err(into_failure)
    }

    /// Fails if the tier could not protect the path, and changes nothing.
    #[cfg(feature = "cli")]
    pub(super) fn check(&self, path: &Path, protection: Protection) -> Result<()> {
        let root = self.root()?;
        lock(&self.table).check(self.sight(&root), path, protection)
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
            let step = format!("cannot keep {} from being rewritten", file.display());

            // Known before it is frozen, so that a file which comes in between never runs.
            if !precautions.data.contains(file) {
                program.known_files.extend(self.know(file).context(&step)?);
            }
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

    /// The root folder that commands have.
    fn root(&self) -> Result<Arc<File>> {
        if self.mounts.tier() == Isolation::Full {
            return self.runner.root();
        }
        Ok(Arc::new(fd::locate(Path::new("/"))?))
    }

    fn sight<'a>(&'a self, root: &'a File) -> Sight<'a> {
        Sight {
            mounts: &self.mounts,
            root,
        }
    }
}

/// Where no call is being made, there is none to deny.
fn into_failure(error: Error) -> Error {
    if error.kind() != ErrorKind::Denied {
        return error;
    }
    Error::sandbox(error.to_string())
}
