//! What a release has promised for good: its public names, and the bytes of its journal.

mod api;
mod journal_bytes;
