//! Turns the entries of `hide`, of which some are patterns, into paths.
//!
//! Start at `entries.rs`. `pattern.rs` reads one pattern, `matcher.rs` says what the patterns make
//! of a name, and `walk.rs` takes them through the folders. `links.rs` checks the plain paths.

mod entries;
mod links;
mod matcher;
mod pattern;
#[cfg(any(test, fuzzing))]
#[path = "../../../tests/fuzz/pattern_checks.rs"]
pub(crate) mod pattern_checks;
mod walk;

pub(super) use entries::ToHide;
pub(super) use links::examine_links;
#[cfg(feature = "config")]
pub(crate) use pattern::{is_pattern, without_exception_mark};

#[cfg(test)]
mod tests;
