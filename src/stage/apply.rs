//! Copies a stage's changes into the workspace, all or none.

use super::change::{Attempt, Change, paths_of};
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
    let description = folder.description()?;
    let mut changes = Listing::new(scan.changes, &description, selection)?.into_applicable();

    if !selection.force && changes.iter().any(Change::is_conflict) {
        let help = ways_past_conflicts(&changes, description.commit.is_some());
        changes.retain(Change::is_conflict);
        let cause = "nothing was applied, because the workspace has changed too";
        return Ok(Attempt::refused(changes, cause, &help));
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

/// Those that are open, each on a line that fits 80 columns.
fn ways_past_conflicts(changes: &[Change], has_commits: bool) -> String {
    // To name a path is to select what is below it, and the stage's folders above it.
    let conflicts = paths_of(changes.iter().filter(|one| one.is_conflict()));
    let is_apart =
        |one: &Change| !conflicts.covers(&one.path) && !conflicts.has_one_below(&one.path);

    let mut ways = Vec::new();
    if changes.iter().any(is_apart) {
        ways.push("apply the other paths by name");
    }
    if has_commits {
        ways.push("merge the stage's commits with git, after `stage fetch`");
        ways.push("overwrite these with --force, which takes a merge back too");
    } else {
        ways.push("overwrite these with --force, which `stage undo` takes back");
    }
    ways.join(",\n      or ")
}
