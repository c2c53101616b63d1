//! Tells what goes with a stage that is discarded.

use crate::error::Result;
use crate::{Selection, Stage};
use std::path::Path;

/// It cannot fail, since a stage that is past counting must still be discarded.
pub(super) fn losses(folder: &Path) -> String {
    let Ok(stage) = Stage::open(folder) else {
        return "contents that could not be counted".into();
    };

    let parts = [
        changes(&stage).unwrap_or("changes that could not be counted".into()),
        commits(&stage).unwrap_or("perhaps commits that were not fetched".into()),
        undo_records(&stage).unwrap_or("undo records that could not be counted".into()),
    ];
    let told: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    told.join(", ")
}

fn changes(stage: &Stage) -> Result<String> {
    let listing = stage.listing(&Selection::new())?;
    let changes = count_of(listing.changes.len(), "unapplied change");

    Ok(match listing.ignored {
        0 => changes,
        ignored => format!("{changes}, {}", count_of(ignored, "ignored path")),
    })
}

fn commits(stage: &Stage) -> Result<String> {
    if stage.has_unfetched_commits()? || stage.has_commits_beside_head()? {
        return Ok("commits that were not fetched".into());
    }

    // A run that was killed has left no word of its commits.
    stage.check_packed()?;
    Ok(String::new())
}

fn undo_records(stage: &Stage) -> Result<String> {
    let counts = stage.undo_counts()?;
    let records = count_of(counts.all, "undo record");

    Ok(match counts.forced {
        0 => records,
        forced => format!("{records} ({forced} with your versions that --force overwrote)"),
    })
}

fn count_of(count: usize, thing: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {thing}{ending}")
}
