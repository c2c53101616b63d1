//! The lines with which a staged run starts and ends.

use crate::error::Result;
use crate::stage::Listing;
use crate::stage::store::folder_of;
use crate::{Selection, Stage};

/// Ask before the run starts.
pub(in crate::cli) fn is_new(name: &str) -> bool {
    folder_of(name).and_then(Stage::open).is_err()
}

pub(in crate::cli) fn opening(name: &str, is_new: bool) -> String {
    let how = if is_new { "new" } else { "resumed" };
    format!("stage {name} is {how}; changes to the workspace stay in it until you apply them")
}

/// The end of an `exec` or a `shell`, which have no other summary.
pub(in crate::cli) fn summary(name: &str) -> String {
    match closing_lines(name) {
        Ok(lines) => format!(
            "{}; see `agent-socket stage changes {name}`",
            lines.join("\n")
        ),
        Err(warning) => warning,
    }
}

/// The last has the counts. The run is over by now, so a failure is only a warning.
pub(in crate::cli) fn closing_lines(name: &str) -> Result<Vec<String>, String> {
    let lines = || -> Result<_> {
        let stage = Stage::open(folder_of(name)?)?;
        let counts = counts(&stage.listing(&Selection::new())?);

        let mut lines = match stage.check_packed() {
            Ok(()) => about_commits(name, &stage),
            Err(error) => vec![format!("warning: {error}")],
        };
        lines.push(format!("stage {name}: {counts}"));
        Ok(lines)
    };
    lines()
        .map_err(|error| format!("warning: cannot count the changes of the stage {name}: {error}"))
}

/// What a list of changes does not show. A git that fails here leaves its line out.
pub(super) fn about_commits(name: &str, stage: &Stage) -> Vec<String> {
    let mut lines = Vec::new();
    if stage.has_unfetched_commits().unwrap_or(false) {
        lines.push(format!(
            "stage {name} has commits; `agent-socket stage fetch {name}` brings them back"
        ));
    }
    if stage.has_commits_beside_head().unwrap_or(false) {
        lines.push(format!(
            "warning: the stage {name} has a stash, or commits on another branch; only its HEAD \
             can be fetched, so merge them inside first"
        ));
    }
    lines
}

/// The first count includes the next two. Only the first is given if it is zero.
pub(super) fn counts(listing: &Listing) -> String {
    let changes = &listing.changes;
    let conflicts = changes.iter().filter(|one| one.is_conflict());
    let withheld = changes.iter().filter(|one| one.withheld().is_some());

    let mut text = format!("{} changed", changes.len());
    for (count, what) in [
        (conflicts.count(), "in conflict"),
        (withheld.count(), "withheld"),
        (listing.ignored, "ignored"),
    ] {
        if count > 0 {
            text.push_str(&format!(", {count} {what}"));
        }
    }
    text
}
