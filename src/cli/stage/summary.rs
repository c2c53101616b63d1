//! The line with which a staged run ends.

use crate::error::Result;
use crate::stage::store::folder_of;
use crate::{Selection, Stage};

/// The run is over by now, so a failure is only a warning.
pub(in crate::cli) fn summary(name: &str) -> String {
    match counts(name) {
        Ok(counts) => format!("stage {name}: {counts}; see `agent-socket stage changes {name}`"),
        Err(error) => format!("warning: cannot count the changes of the stage {name}: {error}"),
    }
}

fn counts(name: &str) -> Result<String> {
    let listing = Stage::open(folder_of(name)?)?.listing(&Selection::new())?;
    let changes = &listing.changes;
    let conflicts = changes.iter().filter(|one| one.is_conflict());
    let withheld = changes.iter().filter(|one| one.withheld().is_some());

    Ok(format!(
        "{} changed, {} in conflict, {} withheld, {} ignored",
        changes.len(),
        conflicts.count(),
        withheld.count(),
        listing.ignored
    ))
}
