//! Starts Vibe's own program against a private socket, and sees it to its end.
//!
//! `task.rs` makes its command line, `process.rs` watches it, and `export.rs` reads what it says of
//! its run.

#[cfg(feature = "cli")]
mod approvals;
mod export;
mod export_wish;
mod output;
mod process;
mod run;
mod task;

#[cfg(feature = "cli")]
pub(crate) use approvals::denies_own_calls;
pub(crate) use run::run;
pub(crate) use task::Task;
