//! The hint for a mistyped subcommand or flag.

use crate::config::nearest;

/// A word that is further off than this was not mistyped, and a suggestion would mislead.
const MAX_EDITS: usize = 2;

pub(super) fn suggest(wrong: &str, valid: &[&str]) -> Option<String> {
    let nearest = nearest(wrong, valid)?;
    if nearest.edits > MAX_EDITS {
        return None;
    }
    Some(format!("did you mean {}?", nearest.word))
}
