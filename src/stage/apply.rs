//! Copies a stage's changes into the workspace, all or none.

use super::change::{Attempt, Change};
use super::folder::{Lock, StageFolder};
use super::listing::Listing;
use super::put::Put;
use super::record::{Side, UndoRecord};
use super::scan::{Scan, Sides};
use super::selection::Selection;
use super::survey::{Found, Standing};
use super::tree::parent_of;
use super::undo;
use super::write::require_free_name_in;
use crate::error::Result;
use std::collections::BTreeSet;
use std::path::Path;

pub(super) fn apply(
    folder: &StageFolder,
    workspace: &Path,
    selection: &Selection,
    lock: &Lock,
) -> Result<Attempt> {
    let sides = Sides::open(folder, workspace)?;

    // Force does not reach this far, because no later undo would bring back what it overwrote.
    if let Some(refusal) = undo::recover(folder, &sides.workspace, lock)? {
        return Ok(refusal);
    }

    let scan = Scan::new(folder, &sides)?;
    scan.save(folder, lock)?;
    let mut changes =
        Listing::new(scan.changes, &folder.description()?, selection)?.into_applicable();

    if !selection.force && changes.iter().any(Change::is_conflict) {
        changes.retain(Change::is_conflict);
        let cause = "nothing was applied, because the workspace has changed too";
        let help = "apply the other paths by name; or merge the stage's commits after `stage fetch`, \
                    and then discard it; or overwrite these with --force, which takes a merge back too";
        return Ok(Attempt::refused(changes, cause, help));
    }
    if changes.is_empty() {
        return Ok(Attempt::done(changes));
    }

    let written_in: BTreeSet<_> = changes.iter().map(|one| parent_of(&one.path)).collect();
    for path in written_in {
        require_free_name_in(&sides.workspace, path)?;
    }

    let record = UndoRecord::create(folder, &sides, &changes, lock)?;
    if let Err(error) = write_all(&sides, &record, &changes) {
        return Err(undo::roll_back_apply(
            error,
            folder,
            &sides.workspace,
            record,
            lock,
        ));
    }

    // This notes that both sides are equal now. If it fails, the apply still stands, and the next
    // scan notes it.
    let _ = Scan::new(folder, &sides).and_then(|scan| scan.save(folder, lock));
    Ok(Attempt::done(changes))
}

fn write_all(sides: &Sides, record: &UndoRecord, changes: &[Change]) -> Result<()> {
    let as_found = |change: &Change| Found {
        entry: change.before.clone(),
        standing: Standing::Due,
    };
    let findings: Vec<_> = changes.iter().map(as_found).collect();

    let put = Put {
        workspace: &sides.workspace,
        record,
        wanted: Side::After,
        findings: &findings,
        force: false,
    };
    put.run()?;
    record.mark_done()
}
