//! `log`: prints a journal as a timeline, a report or one call, or checks its chain.

mod choose;
mod find_call;
mod journal_at_path;
mod listing;
mod one_call;
pub(crate) mod report;
mod report_json;
mod run_records;
mod totals;
mod verify;

pub(super) use choose::main;
