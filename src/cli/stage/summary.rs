//! The line with which a staged run ends.

use crate::error::Result;
use crate::stage::Listing;
use crate::stage::store::folder_of;
use crate::{Selection, Stage};

/// The run is over by now, so a failure is only a warning.
pub(in crate::cli) fn summary(name: &str) -> String {
    let lines = || -> Result<String> {
        let stage = Stage::open(folder_of(name)?)?;
        let counts = counts(&stage.listing(&Selection::new())?);
        let line = format!("stage {name}: {counts}; see `agent-socket stage changes {name}`");

        Ok(match stage.check_packed() {
            Ok(()) => line,
            Err(error) => format!("warning: {error}\n{line}"),
        })
    };

    match lines() {
        Ok(lines) => lines,
        Err(error) => format!("warning: cannot count the changes of the stage {name}: {error}"),
    }
}

/// The first count includes the next two.
pub(super) fn counts(listing: &Listing) -> String {
    let changes = &listing.changes;
    let conflicts = changes.iter().filter(|one| one.is_conflict());
    let withheld = changes.iter().filter(|one| one.withheld().is_some());

    format!(
        "{} changed, {} in conflict, {} withheld, {} ignored",
        changes.len(),
        conflicts.count(),
        withheld.count(),
        listing.ignored
    )
}
