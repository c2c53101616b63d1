//! What a release has promised for good: its public names, and the bytes of its journal.

#[macro_use]
mod api;

mod additions;
mod journal_bytes;
