//! `completions`: prints a shell's script, and answers that script at each press of Tab.
//!
//! The scripts know no option. They pass on the words as typed, and `offer.rs` reads the table. So
//! the three shells agree, and a saved script stays right when the command is updated.

mod offer;
mod script;

pub(super) use script::main;
