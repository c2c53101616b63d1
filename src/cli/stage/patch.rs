//! `changes --patch`: prints the patch, and says what it does not show.

use super::binaries::WithoutBinaries;
use super::paint::Painter;
use super::show::{line_for_ignored, name_of, word_for};
use crate::Stage;
use crate::cli::printing::colour::wants_colour;
use crate::cli::printing::output::say;
use crate::cli::printing::stdout::to_stdout;
use crate::error::Result;
use crate::stage::{Listing, Omission, omissions};
use std::io::{IsTerminal, stdout};

pub(super) fn print_patch(stage: &Stage, listing: &Listing) -> Result<()> {
    to_stdout(|out| {
        if !stdout().is_terminal() {
            return stage.write_patch_of(listing, out);
        }

        let mut painter = Painter::new(out, wants_colour());
        let mut texts = WithoutBinaries::new(&mut painter);
        let written = stage.write_patch_of(listing, &mut texts);
        texts.finish()?;
        painter.finish()?;
        written
    })?;

    for (change, omission) in omissions(&listing.changes) {
        let what = match omission {
            Omission::Withheld(reason) => format!("withheld: {}", word_for(reason)),
            Omission::EmptyFolder => "an empty folder".into(),
            Omission::Permissions(mode) => format!("permissions {mode:03o}"),
        };
        say(format_args!(
            "not in the patch: {} ({what})",
            name_of(change)
        ));
    }

    // The patch starts from the owner's version, so it takes back their edit without a sign.
    for change in listing.changes.iter().filter(|one| one.is_conflict()) {
        say(format_args!("in conflict: {}", name_of(change)));
    }
    if let Some(line) = line_for_ignored(listing.ignored) {
        say(line);
    }
    Ok(())
}
