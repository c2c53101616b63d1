//! How the command prints. An agent's text is made harmless here before a terminal gets it.

pub(super) mod brief;
pub(super) mod colour;
pub(super) mod gutter;
pub(super) mod held_lines;
pub(super) mod inert;
pub(super) mod open_line;
pub(super) mod output;
pub(super) mod stdout;
pub(super) mod wrap;
