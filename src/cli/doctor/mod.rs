//! `doctor`: builds the sandbox, tries it, and prints what it found.

mod examine;
mod findings;
mod isolation;
mod lines;
mod memory;
mod probe;
mod settings;
mod totals;
mod trials;

pub(super) use examine::main;
