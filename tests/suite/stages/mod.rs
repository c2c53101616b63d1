//! Stages: runs whose changes to the workspace wait until the owner applies them.

mod command;
mod conflicts;
mod differential;
mod edits;
mod format;
mod full_disk;
mod git;
mod hostile;
mod kills;
mod losses;
mod patch;
mod project;
mod refusals;
mod renames;
mod served;
mod snapshot;
pub mod support;
mod view;
