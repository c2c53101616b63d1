//! Takes an apply back: the latest one, one that was interrupted, or one that has just failed.

use super::change::{Attempt, Change};
use super::folder::{Lock, StageFolder};
use super::put::{Put, folders_of};
use super::record::{Side, UndoRecord, is_interrupted};
use super::seen::{Sighting, Stamp};
use super::survey::{Found, Standing, as_change, survey};
use super::tree::{Tree, shown};
use super::write::{remove_draft_in, require_free_name_in};
use crate::error::{Error, Result};

pub(super) fn undo(
    folder: &StageFolder,
    workspace: &Tree,
    force: bool,
    lock: &Lock,
) -> Result<Attempt> {
    let Some(record) = UndoRecord::latest(folder)? else {
        return Err(Error::invalid("the stage has no apply to undo"));
    };

    let was_done = record.is_done();
    for path in folders_of(&record) {
        if was_done {
            require_free_name_in(workspace, path)?;
        } else {
            remove_draft_in(workspace, path)?;
        }
    }

    let findings = survey(workspace, &record, Side::Before)?;
    if let Some(refusal) = refusal(&record, &findings, force) {
        return Ok(refusal);
    }

    let put = Put {
        workspace,
        record: &record,
        wanted: Side::Before,
        findings: &findings,
        force,
    };
    let written = (0..findings.len()).filter(|&index| put.is_to_be_written(index));
    let describe = |index| as_change(&record, index, Side::Before, &findings[index]);
    let changes = written.map(describe).collect();

    if was_done {
        record.mark_not_done()?;
    }
    let undone = put.run();
    match undone.and_then(|()| mark_pending(folder, workspace, &record, lock)) {
        Ok(()) => record.remove()?,
        Err(error) if was_done => return Err(roll_back_undo(error, workspace, &record)),
        Err(error) => return Err(still_interrupted(error)),
    }
    Ok(Attempt::done(changes))
}

/// Takes back an apply or undo that was interrupted, if there is one. Returns a refusal to.
pub(super) fn recover(
    folder: &StageFolder,
    workspace: &Tree,
    lock: &Lock,
) -> Result<Option<Attempt>> {
    if !is_interrupted(folder)? {
        return Ok(None);
    }

    Ok(match undo(folder, workspace, false, lock)? {
        Attempt::Done(_) => None,
        Attempt::Refused(conflicts, error) => {
            let error = error.during(&"an interrupted apply must be undone first");
            Some(Attempt::Refused(conflicts, error))
        }
    })
}

fn refusal(record: &UndoRecord, findings: &[Found], force: bool) -> Option<Attempt> {
    let those_that_are = |standings: &[Standing]| -> Vec<Change> {
        let all = findings.iter().enumerate();
        all.filter(|(_, found)| standings.contains(&found.standing))
            .map(|(index, found)| as_change(record, index, Side::Before, found))
            .collect()
    };

    // With the record would go the only copy of what belongs there.
    let blocked = those_that_are(&[Standing::Blocked]);
    if !blocked.is_empty() {
        let cause = "nothing was undone, because something new is in the way of";
        let help = "move it away, and undo again";
        return Some(Attempt::refused(blocked, cause, help));
    }

    let edited = those_that_are(&[Standing::Edited, Standing::Filled]);
    if !edited.is_empty() && !force {
        let cause = "nothing was undone, because these have changed since the apply";
        let help = "`stage undo --force` overwrites those edits for good, and leaves new files";
        return Some(Attempt::refused(edited, cause, help));
    }
    None
}

/// Makes the record's changes pending again. Writing its paths gave them new stamps, which must
/// not pass for edits of the owner's.
fn mark_pending(
    folder: &StageFolder,
    workspace: &Tree,
    record: &UndoRecord,
    lock: &Lock,
) -> Result<()> {
    let findings = survey(workspace, record, Side::Before)?;

    let mut seen = folder.seen()?;
    for (step, found) in record.steps.iter().zip(findings) {
        let holds_owners_edit = step.forced || found.standing != Standing::Arrived;
        let stamp = if holds_owners_edit {
            Stamp::raced()
        } else {
            Stamp::of(found.entry.as_ref())
        };
        seen.set(&step.path, Sighting::pending(stamp));
    }
    folder.save_seen(&seen, lock)
}

/// Returns the error to report, which says how the workspace was left.
pub(super) fn roll_back_apply(
    error: Error,
    folder: &StageFolder,
    workspace: &Tree,
    record: UndoRecord,
    lock: &Lock,
) -> Error {
    let restored = put_back(workspace, &record, Side::Before);
    if let Err(second) = restored.and_then(|()| require_none_blocked(workspace, &record)) {
        return rollback_failed(&error, second);
    }

    // Without new stamps, the restored files look like conflicts. That is a nuisance and no
    // danger, and removing the record frees the room that a full disk lacks.
    let _ = mark_pending(folder, workspace, &record, lock);
    match record.remove() {
        Ok(()) => error.during(&"nothing was applied"),
        Err(_) => still_interrupted(error),
    }
}

/// With the record would go the only copy of what belongs at a path that is blocked.
fn require_none_blocked(workspace: &Tree, record: &UndoRecord) -> Result<()> {
    let findings = survey(workspace, record, Side::Before)?;
    let mut paths = record.steps.iter().zip(findings);

    match paths.find(|(_, found)| found.standing == Standing::Blocked) {
        Some((step, _)) => {
            let cause = format!("something new is in the way of {}", shown(&step.path));
            Err(Error::io(cause))
        }
        None => Ok(()),
    }
}

fn roll_back_undo(error: Error, workspace: &Tree, record: &UndoRecord) -> Error {
    match put_back(workspace, record, Side::After).and_then(|()| record.mark_done()) {
        Ok(()) => error.during(&"nothing was undone"),
        Err(second) => rollback_failed(&error, second),
    }
}

/// It leaves alone what the owner has changed meanwhile.
fn put_back(workspace: &Tree, record: &UndoRecord, wanted: Side) -> Result<()> {
    let put = Put {
        workspace,
        record,
        wanted,
        findings: &survey(workspace, record, wanted)?,
        force: false,
    };
    put.run()
}

fn rollback_failed(first: &Error, second: Error) -> Error {
    still_interrupted(second.during(&format_args!("{first}; then the rollback failed")))
}

fn still_interrupted(error: Error) -> Error {
    error.help("the workspace is half changed; mend the cause, and `stage undo` restores it")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stage::scan::{Scan, Sides};
    use std::fs;

    #[test]
    fn a_rollback_keeps_the_record_only_if_a_path_is_blocked() {
        for is_blocked in [true, false] {
            let top = tempfile::tempdir().unwrap();
            for (side, text) in [("workspace", "owner"), ("stage/upper", "agent")] {
                fs::create_dir_all(top.path().join(side)).unwrap();
                fs::write(top.path().join(side).join("file"), text).unwrap();
            }
            let folder = StageFolder::at(&top.path().join("stage")).unwrap();
            let lock = folder.lock().unwrap();
            folder.mark_start(&lock).unwrap();
            let sides = Sides::open(&folder, &top.path().join("workspace")).unwrap();
            let changes = Scan::new(&folder, &sides).unwrap().changes;
            let record = UndoRecord::create(&folder, &sides, &changes, &lock).unwrap();

            // The apply writes the file, and fails later.
            put_back(&sides.workspace, &record, Side::After).unwrap();
            let file = top.path().join("workspace/file");
            if is_blocked {
                fs::remove_file(&file).unwrap();
                fs::create_dir_all(file.join("new")).unwrap();
            }
            let failure = Error::io("the disk is full");
            let error = roll_back_apply(failure, &folder, &sides.workspace, record, &lock);

            assert_eq!(is_interrupted(&folder).unwrap(), is_blocked, "{error}");
            if is_blocked {
                assert!(error.to_string().contains("in the way of"), "{error}");
                fs::remove_dir_all(&file).unwrap();
                undo(&folder, &sides.workspace, true, &lock).unwrap();
            }
            assert_eq!(fs::read_to_string(file).unwrap(), "owner");
        }
    }
}
