//! Turns records into words, for `log` and for the lines that a live run shows.

pub(super) mod aborts;
pub(super) mod call_output;
pub(super) mod live_lines;
pub(super) mod live_progress;
pub(super) mod open_calls;
pub(crate) mod timeline;
pub(super) mod turn_lines;
