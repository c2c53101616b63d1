//! `doctor`: builds the sandbox, tries it, and prints what it found.

mod examine;
mod isolation;
mod lines;
mod memory;
mod probe;
mod totals;
mod trials;

pub(super) use examine::main;
